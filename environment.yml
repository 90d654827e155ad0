# From the top of a checkout: conda env create --file environment.yml
name: calslope
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  - immutables # Snakemake needs it, and PyPI has no wheel for 3.14, so pip would need a C compiler
  # Snakemake is not on conda-forge. pip brings it, with the versions that the tests ran on.
  - pip:
      - --constraint requirements.txt
      - .
