name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  sources:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: |
          for package in domaingap vqamodels; do pipx run build --sdist --outdir dist "packages/$package"; done
          for package in vqadata mutagen adapt; do pipx run build --outdir dist "packages/$package"; done
      - uses: actions/upload-artifact@v4
        with:
          name: dist-sources
          path: dist

  # The instruction set is chosen at run time and the CUDA runtime is static, so one wheel a
  # platform serves every processor, with or without a GPU.
  wheels:
    runs-on: ${{ matrix.os }}
    strategy:
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest]
        package: [domaingap, vqamodels]
    env:
      CIBW_BUILD: cp3*
      CIBW_SKIP: "*musllinux* cp3??t-*"
      CIBW_ARCHS: native
      MACOSX_DEPLOYMENT_TARGET: "13.3"
    steps:
      - uses: actions/checkout@v4
      - if: matrix.os == 'ubuntu-latest'
        name: Add CUDA to the x86-64 wheels
        run: |
          {
            echo "CIBW_BEFORE_ALL_LINUX=dnf config-manager --add-repo https://developer.download.nvidia.com/compute/cuda/repos/rhel8/x86_64/cuda-rhel8.repo && dnf install -y cuda-nvcc-12-8 cuda-cudart-devel-12-8"
            echo "CIBW_ENVIRONMENT_LINUX=CUDACXX=/usr/local/cuda-12.8/bin/nvcc SKBUILD_CMAKE_DEFINE=TILES_CUDA=ON"
          } >> "$GITHUB_ENV"
      - run: pipx run cibuildwheel --output-dir dist packages/${{ matrix.package }}
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.package }}-${{ matrix.os }}
          path: dist

  publish:
    needs: [sources, wheels]
    runs-on: ubuntu-latest
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: dist-*
          path: dist
          merge-multiple: true
      - uses: pypa/gh-action-pypi-publish@release/v1
