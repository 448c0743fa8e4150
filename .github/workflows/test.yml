name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  cpu:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        session:
          [lint, types, domaingap, vqadata, mutagen, vqamodels, adapt, pipeline, docs, installs, cuda_on_host]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: ./nox -s ${{ matrix.session }}
        env:
          PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
          UV_TORCH_BACKEND: cpu

  oldest-torch:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: ./nox -s oldest_torch

  # Set the repository variable GPU_RUNNER to the label of a runner with a GPU and the CUDA toolkit.
  # Pull requests never run on it.
  gpu:
    if: vars.GPU_RUNNER != '' && github.event_name == 'push'
    runs-on: ${{ vars.GPU_RUNNER }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: ./nox -s domaingap vqamodels adapt
      - run: python -m pip install -c constraints.txt torch numpy pytest pybind11 scikit-build-core cmake ninja
      - run: ./nox -s gpu
