name: Test and release

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - os: ubuntu-latest
            command: cargo test --locked
          # The tests of the built binary watch it through /proc.
          - os: macos-latest
            command: cargo test --locked --lib
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup update stable
      - run: ${{ matrix.command }}

  # The release stays a draft until it has every archive.
  draft:
    if: startsWith(github.ref, 'refs/tags/')
    needs: test
    permissions:
      contents: write
    runs-on: ubuntu-latest
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
      - name: Hold the tag against the crate's version
        run: grep --line-regexp --fixed-strings "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - name: Point the installer at this tag
        run: sed "s|@RELEASE_URL@|$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME|" .ci/install.sh >install.sh
      - run: gh release create "$GITHUB_REF_NAME" install.sh --draft --verify-tag --notes-file CHANGELOG.md

  build:
    needs: draft
    permissions:
      contents: write
    strategy:
      matrix:
        include:
          - { os: ubuntu-latest, target: x86_64-unknown-linux-musl }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { os: macos-latest, target: aarch64-apple-darwin }
          - { os: macos-latest, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.os }}
    env:
      GH_TOKEN: ${{ github.token }}
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y musl-tools
      - run: rustup update stable && rustup target add "$TARGET"
      - run: cargo build --locked --release --target "$TARGET"
      - run: bash .ci/package "target/$TARGET/release/bgsup" "$TARGET" dist
      # The Mac that builds for Intel is not sure to run that.
      - if: matrix.target != 'x86_64-apple-darwin'
        name: Install from the archive
        run: BGSUP_DOWNLOAD_URL="file://$PWD/dist" sh .ci/install.sh
      - run: gh release upload "$GITHUB_REF_NAME" dist/* --clobber

  publish:
    needs: build
    permissions:
      contents: write
    runs-on: ubuntu-latest
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - run: gh release edit "$GITHUB_REF_NAME" --draft=false
