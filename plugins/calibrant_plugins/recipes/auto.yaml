# Search preprocessing, spectral regions and models; keep plain PLS unless the gain is clear.
#
# Name the data and the target on the command line, or here:
# data: spectra.csv
# target: protein

# There is no split: every sample calibrates, and the search is repeated in each validation fold.

steps:
  - one_of:
      # Only the models that suit the target take part: plsda for classes, the others for numbers.
      - one_of: [pls, plsda]

      - # Scatter correction, before or after a derivative.
        - one_of:
            - null
            - snv
            - [snv, detrend]
            - - one_of: [null, snv]
              - one_of:
                  - savgol: {deriv: 1, window: {one_of: [5, 11, 21, 41]}}
                  - savgol: {deriv: 2, window: {one_of: [7, 13, 21, 41]}}
            - - one_of:
                  - savgol: {deriv: 1, window: {one_of: [5, 11, 21, 41]}}
                  - savgol: {deriv: 2, window: {one_of: [7, 13, 21, 41]}}
              - snv

        # Regions, as shares of the axis. `shortlist` tries them only on the four best candidates so far.
        - one_of:
            - null
            - crop:
                relative: true
                keep:
                  one_of: [[0.1, 1], [0, 0.9], [0.1, 0.9], [0.25, 1], [0, 0.75], [0.25, 0.75], [0, 0.5], [0.5, 1]]
          shortlist: 4

        # The guard hands a spectrum that is unlike the calibration back to PLS.
        - one_of:
            - pls
            - plsda
            - kernel_ridge: {guard: true, max_rows: 1200}
          shortlist: 8

    # The mean of the best eight is steadier than the single best; write 1 for a model of one chain.
    average: 8
    # It replaces the first option, plain PLS, only if it wins by this many standard errors.
    margin: 2.5

validate: {kfold: {n_splits: 10}}
