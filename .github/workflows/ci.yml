name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          # The checks of the API and of a stack's update need the released commit.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
      # A new clippy brings new warnings, so the toolchain changes only here.
      - run: |
          rustup toolchain install 1.95.0 --profile default
          rustup default 1.95.0
      - uses: Swatinem/rust-cache@v2
      - run: .ci/run
