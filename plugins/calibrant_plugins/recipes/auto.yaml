# The most accurate automatic calibration: a weighted ensemble of PLS, a Gaussian process and local PLS.
#
# Name the data and the target on the command line, or here:
# data: spectra.csv
# target: protein

# There is no test set. All samples are used for calibration, and all steps are repeated in each
# cross-validation fold.

steps:
  - drop_noise

  # Each member is weighted by its cross-validated error. Members that do not suit the target are skipped:
  # pls and local_pls are for regression, and plsda, lda and svc for classification. The guard excludes
  # extreme outliers from fitting, and limits the predictions for atypical spectra.
  - stack:
      guard: true
      # Plain PLS gains weight when there are few samples to show that the other members are better.
      fallback: [pls]
      chains:
        # The mean of eight PLS models, with the best preprocessing methods.
        - - one_of:
              - null
              - snv
              - [snv, detrend]
              - normalize
              - [{baseline: {method: rolling_ball}}, {one_of: [null, normalize]}]
              - - one_of: [null, snv]
                - one_of:
                    - savgol: {deriv: 1, window: {one_of: [5, 11, 21, 41]}}
                    - savgol: {deriv: 2, window: {one_of: [7, 13, 21, 41]}}
              - - one_of:
                    - savgol: {deriv: 1, window: {one_of: [5, 11, 21, 41]}}
                    - savgol: {deriv: 2, window: {one_of: [7, 13, 21, 41]}}
                - snv
            average: 8
            max_rows: 1500
          # Spectral regions, as fractions of the axis. With `shortlist`, they are tried only on the four
          # best candidates so far.
          - one_of:
              - null
              - crop:
                  relative: true
                  keep:
                    one_of: [[0.1, 1], [0, 0.9], [0.1, 0.9], [0.25, 1], [0, 0.75], [0.25, 0.75], [0, 0.5], [0.5, 1]]
            shortlist: 4
          - one_of: [pls, plsda]

        # The Gaussian process weights derivatives and regions itself, and can fit a non-linear
        # relationship.
        - [gp]

        # Local PLS is worthwhile only for a large data set.
        - [snv, {savgol: {deriv: 1, window: 15}}, {local_pls: {min_samples: 800}}]

        - - one_of:
              - null
              - snv
              - - one_of: [null, snv]
                - savgol: {deriv: {one_of: [1, 2]}, window: {one_of: [11, 21]}}
            average: 3
            max_rows: 1500
          - lda

        - - one_of:
              - null
              - snv
              - - one_of: [null, snv]
                - savgol: {deriv: {one_of: [1, 2]}, window: {one_of: [11, 21]}}
            average: 2
          - svc: {max_rows: 1200}

validate: {kfold: {n_splits: 10}}
