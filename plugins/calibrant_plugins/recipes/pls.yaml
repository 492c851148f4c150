# Full-spectrum PLS on every row, cross-validated: the place to start.
#
# Name the data and the target on the command line, or here:
# data: spectra.csv
# target: protein

# With no `split`, all rows calibrate. To set a test set aside:
# split: {random: {train_size: 0.75}}

steps:
  # Preprocessing goes first. Powders and other scattering samples often gain from:
  # - snv
  # - savgol: {window: 11, polyorder: 2, deriv: 1}

  # The number of components is the one with the lowest error in 10 folds of the rows being fitted.
  - pls

# Every step above is refitted in each of these folds, so RMSECV has not seen its own test samples.
validate: {kfold: {n_splits: 10}}
