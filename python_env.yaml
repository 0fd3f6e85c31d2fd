# No `python:` line, so MLflow takes the version that it runs under, which must be 3.12 or later.
build_dependencies:
  - pip
dependencies:
  - -e .[dask]
