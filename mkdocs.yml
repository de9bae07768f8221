site_name: verified-knn
site_description: Exact k-nearest neighbours, tested against a classifier proved correct in Coq
use_directory_urls: false  # so that site/index.html can be read without a server

theme:
  name: material
  font: false  # the site loads nothing from other hosts
  palette: {primary: blue grey}
  features: [navigation.tabs, navigation.sections, navigation.indexes, navigation.footer, content.code.copy]
extra_css: [assets/extra.css]
exclude_docs: "*.py*"
hooks: [docs/check_api.py, docs/coq_pages.py]

markdown_extensions:
  - md_in_html
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc: {permalink: true, toc_depth: 4}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/api_extensions.py]
            filters: ["!^_"]
            heading_level: 3
            line_length: 80  # ruff wraps a longer signature
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_source: false
            docstring_section_style: list
            docstring_options: {warn_missing_types: false}

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Manual:
      - index.md
      - Guides:
          - Coming from scikit-learn: guides/from-scikit-learn.md
          - Command line: guides/command-line.md
          - Reading files: guides/input-files.md
          - The engine: guides/engine.md
          - Changing an index: guides/changing-an-index.md
          - Serving embeddings: guides/serving.md
          - On a cluster: guides/shards.md
          - Explaining an answer: guides/explain.md
          - Certificates: guides/certificates.md
          - Audit and harden: guides/audit.md
          - Radii: guides/radii.md
          - A deployed pipeline: guides/pipeline.md
          - Attacks: guides/attacks.md
          - Defenses: guides/defenses.md
          - Conformance kit: guides/conformance.md
          - The mirror: guides/mirror.md
      - Reference:
          - API reference: reference/api.md
          - Certificate format: reference/certificate-format.md
          - The file of a saved index: reference/index-format.md
          - Speed: reference/speed.md
          - Robustness benchmarks: reference/robustness-benchmarks.md
      - Explanation:
          - Proved, tested, trusted: explanation/trust.md
          - Exactness: explanation/exactness.md
          - How radii are computed: explanation/radius-methods.md
      - Contributing:
          - Finding your way: contributing/architecture.md
          - Testing: contributing/testing.md
  - Course:
      - tutorial/index.md
      - tutorial/start.md
      - tutorial/distances.md
      - tutorial/boxes.md
      - tutorial/tree.md
      - tutorial/search.md
      - tutorial/vote.md
      - tutorial/theorems.md
      - tutorial/ties.md
      - tutorial/floats.md
      - tutorial/robustness.md
      - tutorial/checkers.md
      - tutorial/extraction.md
      - The main theorems: coq/main-theorems.md
      - The Coq sources: coq/index.md
  - Experiments:
      - Data: experiments/data.md
      - Attack table: experiments/attack-table.md
      - Defense scores: experiments/defense-scores.md
      - Wang, Jha and Chaudhuri: experiments/wang-jha-chaudhuri.md
      - Theory: experiments/theory.md
