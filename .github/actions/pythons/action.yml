name: Pythons
description: Python for the harness, and micromamba, from which rnnbench gets what old releases need
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v5
      with:
        python-version: "3.11"
    - uses: mamba-org/setup-micromamba@v2
      with:
        init-shell: none
