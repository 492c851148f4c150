site_name: calibrant
strict: true
theme: {name: material, font: false, features: [content.code.copy, navigation.sections]}
hooks: [docs/reference.py]
exclude_docs: |
  /example-plugin/
  /reference.py
  __pycache__/
validation: {omitted_files: warn, unrecognized_links: warn, anchors: warn}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [framework, plugins]
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            preload_modules: [calibrant_plugins]
            show_attribute_values: false
            show_if_no_docstring: true
            separate_signature: true
            show_signature_annotations: true
            members_order: source
            filters: ["!^_", "!^(to|from)_plain$"]
markdown_extensions:
  - attr_list
  - toc: {toc_depth: 3}
  - pymdownx.superfences
  - pymdownx.snippets: {base_path: [!relative $config_dir], check_paths: true}
nav:
  - Tutorial:
      - A first calibration: index.md
  - Guides:
      - Getting started:
          - The app: app.md
          - The command line: command-line.md
      - Data:
          - Reading files: reading.md
          - Reference values: reference-values.md
          - Samples, batches and time: samples.md
          - Looking at the data: exploring.md
          - Hyperspectral images: images.md
      - Calibration:
          - The recipe auto: auto.md
          - Recipes: recipes.md
          - Searching and comparing: search.md
          - Classes and identity: classes.md
          - Validating on new samples: validating.md
          - Writing a paper: paper.md
          - An analysis in a notebook: notebook.md
          - Working in Python: python.md
      - Routine use:
          - Using a model in the laboratory: routine.md
          - The laboratory: laboratory.md
          - Predicting new samples: predicting.md
          - Finding and correcting drift: monitoring.md
          - Another instrument, season or site: transfer.md
          - Passing a model on: exporting.md
  - Reference:
      - Glossary: glossary.md
      - Performance statistics: metrics.md
      - Checks and advice: diagnostics.md
      - Tables and plots for a journal: tables-and-plots.md
      - Splitters: splitters.md
      - Preprocessors: preprocessors.md
      - Wavelength selectors: selectors.md
      - Models: models.md
      - Moving from other tools: moving.md
      - Results on public data: measured.md
      - Speed and memory: performance.md
      - API reference: api.md
  - Extending:
      - Writing a plugin: plugins.md
      - Writing a workflow: workflows.md
      - Architecture: architecture.md
      - The model file: model-file.md
  - 中文:
      - 第一个校正模型: index.zh.md
      - 撰写论文: paper.zh.md
