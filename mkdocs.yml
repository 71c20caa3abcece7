site_name: racecar_rl
site_description: Train a camera-driven racecar with reinforcement learning, and race it through ROS 2.
strict: true
hooks: [tools/site_links.py]

theme:
  name: material
  font: false  # the theme would fetch its fonts from Google
  features: [content.code.copy, navigation.sections, navigation.footer, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # as GitHub does

not_in_nav: /repository/
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - README.md
  - install.md
  - Racers:
      - first-reward.md
      - deepracer.md
      - rewards.md
      - training.md
      - tracks.md
      - races.md
      - pretrained.md
      - dashboard.md
      - reports.md
      - entering.md
      - exports.md
  - Teachers:
      - classroom.md
      - studio.md
  - Researchers:
      - first-experiment.md
      - experiments.md
      - algorithms.md
      - model-based.md
      - gcg.md
      - python.md
      - gymnasium.md
      - extending.md
      - simulator.md
      - parallel.md
      - ray.md
      - s3.md
      - gpu.md
  - ROS developers:
      - first-node.md
      - ros-simulator.md
      - ros.md
      - gazebo.md
  - Reference:
      - commands.md
      - options.md
      - api.md
      - inputs.md
      - formats.md
      - performance.md
      - architecture.md
