# On a tag such as v0.2.0, builds wheels, the source distribution and binaries, and puts them in a draft release.
# Started by hand, it only builds and tests them.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"

      # A binary that is linked on the runner would need the runner's glibc, so on Linux it is built where the wheel is.
      - name: Build the binary for glibc 2.28
        if: runner.os == 'Linux'
        run: |
          docker run --rm --volume "$PWD:/source" --workdir /source "quay.io/pypa/manylinux_2_28_${TARGET%%-*}" bash -ec '
            curl --proto =https -sSf https://sh.rustup.rs | sh -s -- -y --profile minimal
            ~/.cargo/bin/cargo install --locked --path . --root binary --target-dir /tmp/target'
          sudo chown -R "$USER" binary
      - name: Build the binary
        if: runner.os != 'Linux'
        run: cargo install --locked --path . --root binary --target-dir "$RUNNER_TEMP/target"
      # Before the wheel, whose container on Linux leaves files that belong to root.
      - name: Separate a file with it, and pack it
        run: |
          binary/bin/unmix separate samples/two-talkers.flac
          cp README.md LICENSE-APACHE LICENSE-MIT binary/bin
          mkdir dist
          tar -czf "dist/unmix-$TARGET.tar.gz" -C binary/bin .

      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          args: --release --locked --out dist
      - name: Test the wheel
        run: |
          python -m pip install dist/*.whl pytest distributed
          pytest

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - name: Install it, and separate a file
        run: |
          python3 -m venv "$RUNNER_TEMP/env"
          "$RUNNER_TEMP/env/bin/pip" install dist/*.tar.gz
          "$RUNNER_TEMP/env/bin/unmix" separate samples/two-talkers.flac
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist

  release:
    if: github.event_name == 'push'
    needs: [build, sdist]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
