name: Toolchains
description: Installs the Rust version that Cargo.toml names, and the Node version of tests/agents.

runs:
  using: composite
  steps:
    - uses: actions/setup-node@v4
      with:
        node-version-file: tests/agents/package.json
    - shell: bash
      run: |
        version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
        rustup toolchain install "$version" --profile minimal --component clippy,rustfmt
        rustup default "$version"
