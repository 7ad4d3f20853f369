name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.100.1 --profile default && rustup default 1.100.1
      - uses: actions/setup-node@v4
        with:
          node-version: 26
      - name: Let bubblewrap make namespaces
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update && sudo apt-get install -y bubblewrap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      # The tests against real agent CLIs and a browser install x86-64 Linux builds.
      - if: matrix.os == 'ubuntu-24.04'
        uses: mamba-org/setup-micromamba@v2
      - if: matrix.os == 'ubuntu-24.04'
        run: RATCHET_CI_MINUTES=90 .ci/run
      - if: matrix.os != 'ubuntu-24.04'
        run: cargo test --locked
      - run: scripts/release && scripts/release --small
      - uses: actions/upload-artifact@v4
        with:
          name: ratchet-${{ matrix.os }}
          path: target/dist/*.tar.gz
