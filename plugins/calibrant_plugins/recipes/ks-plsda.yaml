# Classes: a Kennard-Stone test set, then PLS discriminant analysis.
#
# Name the data and the column of classes on the command line, or here:
# data: spectra.csv
# target: variety

# The classes may be words or numbers.
task: classification

# Kennard-Stone picks calibration samples that span the spectra, here within each class. The test samples
# that it leaves are the easy ones, so quote the cross-validated accuracy or that over random splits.
split: {kennard_stone: {train_size: 0.75, stratify: true}}

steps:
  # Preprocessing and any selector go first, for example:
  # - snv
  # - cars

  # PLS predicts a score for each class, and the highest wins.
  - plsda

# Every step above is refitted in each of these folds, which keep the classes in proportion.
validate: {kfold: {n_splits: 10}}
