name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  linux:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/toolchains
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      # The sandbox needs user namespaces, which Ubuntu restricts.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  macos:
    runs-on: macos-latest
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/toolchains
      - uses: actions/setup-python@v5
        with:
          python-version: "3.14"
      - run: brew install tmux
      - run: scripts/test

  # The tests of tmux, the terminal and the workers need Unix.
  windows:
    runs-on: windows-latest
    env:
      PYTHONUTF8: 1
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/toolchains
      - uses: actions/setup-python@v5
        with:
          python-version: "3.8"
      - run: npm install --no-save
        working-directory: tests/agents
      - run: |
          pip install -r tests/requirements.txt
          cargo build --locked
          cargo test --locked --workspace --exclude echo-tmux
          python -m pytest -n 3 -m 'not unix' tests/features/{conformance,editor}

  sublime:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/toolchains
      # The next step copies the whole checkout to Packages/echo, so only the binary is built into it.
      - run: |
          cargo install --locked --debug --path sidecar/cli --root "$RUNNER_TEMP/echo" --target-dir "$RUNNER_TEMP/target"
          mkdir -p target/release
          cp "$RUNNER_TEMP"/echo/bin/* target/release
      - uses: SublimeText/UnitTesting/actions/setup@v1
        with:
          package-name: echo
          sublime-text-version: 4
      - uses: SublimeText/UnitTesting/actions/run-tests@v1
        with:
          package-name: echo

  install:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: ./.github/actions/toolchains
      - run: scripts/check-install
