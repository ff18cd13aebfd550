name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  function:
    runs-on: ubuntu-24.04
    strategy:
      matrix:
        include:
          - {architecture: x86_64, target: x86_64-unknown-linux-gnu}
          - {architecture: arm64, target: aarch64-unknown-linux-gnu}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check that the tag names the crate's version
        run: grep --fixed-strings --line-regexp "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: |
          pip install --requirement tools/sam.txt
          rustup update stable
          rustup target add ${{ matrix.target }}
          cargo lambda build --locked --release --bin riffle-lambda --target ${{ matrix.target }}
      - uses: actions/upload-artifact@v4
        with:
          name: function-${{ matrix.architecture }}
          path: target/lambda/riffle-lambda/bootstrap

  folder:
    needs: function
    runs-on: ${{ matrix.runner }}
    strategy:
      matrix:
        include:
          # The command needs a glibc as new as its builder's, so Linux builds on the oldest runner.
          - {system: linux-x86_64, runner: ubuntu-22.04, command: riffle, function: x86_64}
          - {system: linux-arm64, runner: ubuntu-22.04-arm, command: riffle, function: arm64}
          - {system: macos-arm64, runner: macos-15, command: riffle, function: x86_64}
          - {system: windows-x86_64, runner: windows-2025, command: riffle.exe, function: x86_64}
    env:
      NAME: riffle-${{ github.ref_name }}-${{ matrix.system }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v5
        with:
          name: function-${{ matrix.function }}
      - run: |
          rustup update stable
          cargo build --locked --release --bin riffle
          python tools/dist.py "$NAME" --command target/release/${{ matrix.command }} --function bootstrap
          "$NAME/${{ matrix.command }}" plan "$NAME/samples/messages.csv" --key pk:S,sk:S --region us-east-1
          tar --create --gzip --file "$NAME.tar.gz" "$NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: release-${{ matrix.system }}
          path: ${{ env.NAME }}.tar.gz

  packages:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: make packages
      - uses: actions/upload-artifact@v4
        with:
          name: release-packages
          path: target/packages/*

  publish:
    needs: [folder, packages]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: release-*
          merge-multiple: true
      - name: Make a draft, for a person to publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum -- * >"$RUNNER_TEMP/SHA256SUMS"
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes ./* "$RUNNER_TEMP/SHA256SUMS"
