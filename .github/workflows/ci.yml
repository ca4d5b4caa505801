name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    # Debian, since .ci/run installs Chromium with apt, which on Ubuntu gives only a snap.
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: {node-version: 22}
      - uses: mamba-org/setup-micromamba@v2
        with: {init-shell: none}
      - uses: actions/cache@v4
        with:
          path: ~/.cache/consort
          key: consort-${{ hashFiles('Cargo.lock', 'tests/**/requirements*', 'tests/**/requirements/*') }}
          restore-keys: consort-
      - run: apt-get update -qq && apt-get install -y -qq python3-venv && rustup component add clippy rustfmt
      - run: .ci/run
