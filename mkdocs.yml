site_name: rsa-jax
theme: readthedocs
strict: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            members_order: source
            docstring_section_style: list
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
nav:
  - index.md
  - Generics: [model.md, fitting.md, analysis.md, studies.md]
  - Any model: [games.md, layers.md, responses.md, gallery.md, porting.md]
  - Running models: [sweeps.md, scale.md, command-line.md, kernels.md]
  - Subjective BERT: [subjective-bert.md, training.md, worlds.md, attention.md, controls.md, frequency.md]
  - Reference: [api-rsa.md, api-sbert.md, performance.md, architecture.md, development.md]
