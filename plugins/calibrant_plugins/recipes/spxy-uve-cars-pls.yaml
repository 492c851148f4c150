# An SPXY test set; UVE to thin the spectrum, CARS to pick from the rest, then PLS.
#
# Name the data and the target on the command line, or here:
# data: spectra.csv
# target: protein

# SPXY picks calibration samples that span both the spectra and the target. The test samples that it
# leaves are the easy ones, so quote RMSECV or the RMSEP over random splits, which every result gives.
split: {spxy: {train_size: 0.75}}

steps:
  # Preprocessing goes first. Powders and other scattering samples often gain from:
  # - snv
  # - savgol: {window: 11, polyorder: 2, deriv: 1}

  # UVE adds columns of faint noise, and drops each wavelength whose coefficient is no steadier than theirs.
  - uve

  # CARS shrinks the set of wavelengths step by step, by the size of their coefficients, and keeps the
  # subset that cross-validates best. It is random: another seed gives another subset.
  - cars: {n_iterations: 50, max_components: 10}

  # The number of components is chosen on 100 random splits of the calibration rows (MC-CV).
  - pls: {cv: {monte_carlo: {n_splits: 100}}}

# Every step above is refitted in each of these folds, so RMSECV has not seen its own test samples.
validate: {kfold: {n_splits: 10}}
