site_name: calibrant
strict: true
theme: {name: material, font: false, features: [content.code.copy, navigation.sections]}
hooks: [docs/reference.py]
exclude_docs: |
  /example-plugin/
  /reference.py
  __pycache__/
validation: {omitted_files: warn, unrecognized_links: warn, anchors: warn}
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.snippets: {base_path: [!relative $config_dir], check_paths: true}
nav:
  - A first calibration: index.md
  - Using it:
      - Recipes: recipes.md
      - Searching and comparing: search.md
      - Working in Python: python.md
      - Reading files: reading.md
      - Laboratory values: laboratory.md
      - Samples and scans: replicates.md
      - What the figures mean: figures.md
      - Predicting: predicting.md
      - Another instrument: transfer.md
      - Images: images.md
      - scikit-learn: sklearn.md
      - Moving from other tools: moving.md
  - Methods:
      - Splitters: splitters.md
      - Preprocessors: preprocessors.md
      - Selectors: selectors.md
      - Models: models.md
  - Extending it:
      - Writing a plugin: plugins.md
      - Architecture: architecture.md
      - The model file: model-file.md
      - Performance: performance.md
