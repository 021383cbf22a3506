# Looks the dependencies up in the RustSec database of known vulnerabilities. It also runs every week, since an
# advisory can appear with no change here.
name: advisories

on:
  push:
    paths: [Cargo.lock, deny.toml]
  pull_request:
    paths: [Cargo.lock, deny.toml]
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - run: cargo install --locked cargo-deny
      - run: cargo deny --locked --workspace check advisories
