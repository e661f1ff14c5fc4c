# A tag PACKAGE-vVERSION publishes that package alone. CONTRIBUTING.md says what to set up first.
name: Release

on:
  push:
    tags: ["unilab-v*", "unisim-v*", "mjbatch-uni-v*"]

permissions:
  contents: read

jobs:
  checks:
    uses: ./.github/workflows/ci.yml

  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    env:
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu # torch without CUDA's gigabytes
    outputs:
      package: ${{ steps.tag.outputs.package }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - id: tag
        run: echo "package=${GITHUB_REF_NAME%-v*}" >> "$GITHUB_OUTPUT"
      - run: tools/run nox -s release -- "$PACKAGE" --tag "$GITHUB_REF_NAME"
        env:
          PACKAGE: ${{ steps.tag.outputs.package }}
      - name: Drop the wheel that fits only this machine
        if: steps.tag.outputs.package != 'unisim'
        run: rm dist/*.whl
      - uses: actions/upload-artifact@v4
        with:
          name: dist-source
          path: dist/
          if-no-files-found: error

  wheels:
    needs: build
    if: needs.build.outputs.package != 'unisim'
    strategy:
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: python -m pip install "cibuildwheel>=3,<4"
      - run: python -m cibuildwheel --output-dir dist "packages/$PACKAGE"
        env:
          PACKAGE: ${{ needs.build.outputs.package }}
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.os }}
          path: dist/
          if-no-files-found: error

  publish:
    needs: [checks, build, wheels]
    # `wheels` is skipped for the pure package, which would otherwise skip this job too.
    if: >-
      !cancelled() && needs.checks.result == 'success' && needs.build.result == 'success'
      && (needs.wheels.result == 'success' || needs.build.outputs.package == 'unisim')
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    environment: pypi-${{ needs.build.outputs.package }}
    permissions:
      id-token: write # trusted publishing: there is no stored token
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: dist-*
          path: dist
          merge-multiple: true
      - uses: pypa/gh-action-pypi-publish@release/v1
