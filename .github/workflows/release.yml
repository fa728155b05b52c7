# Builds everything that a release consists of, and attaches it to a draft for a person to publish.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  downloads:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: rustup toolchain install 1.96.0 --profile minimal --target wasm32-unknown-unknown
      - run: rustup default 1.96.0
      - run: make dist
      - name: Run the starter project from the wheel
        run: |
          python -m venv "$RUNNER_TEMP/environment"
          "$RUNNER_TEMP/environment/bin/pip" install --no-index target/dist/*.whl
          PATH="$RUNNER_TEMP/environment/bin:$PATH"
          cd "$(mktemp -d)"
          infill init
          infill run '*'
          [ "$GITHUB_REF_TYPE" != tag ] || [ "$(infill --version)" = "infill ${GITHUB_REF_NAME#v}" ]
      - uses: actions/upload-artifact@v4
        with:
          name: downloads-${{ matrix.runner }}
          path: |
            target/dist/*.tar.gz
            target/dist/*.whl
          if-no-files-found: error

  # Docker on macOS runs these Linux images too.
  images:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Build, try and save the image
        run: |
          docker build --tag infill .
          version=$(docker run --rm infill --version | cut -d' ' -f2)
          docker tag infill "infill:$version"
          docker save "infill:$version" | gzip > "infill-$version-$(uname -m)-image.tar.gz"
      - uses: actions/upload-artifact@v4
        with:
          name: image-${{ matrix.runner }}
          path: infill-*-image.tar.gz
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: [downloads, images]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum -- *.tar.gz *.whl > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md." ./*
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
