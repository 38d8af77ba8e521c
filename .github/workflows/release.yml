# A tag such as v0.2.0 makes a draft release, with a wheel and an archive for each system.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

jobs:
  manifest:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - name: Check that Cargo.toml leads `cargo binstall` to this release
        run: |
          cargo metadata --no-deps --format-version 1 | jq '.packages[] | select(.name == "callboard")' >package.json
          if [ "v$(jq -r .version package.json)" != "$GITHUB_REF_NAME" ]; then
            echo "::error::The version in Cargo.toml is not that of the tag $GITHUB_REF_NAME" && exit 1
          fi
          if [ "$(jq -r .repository package.json)" != "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" ]; then
            echo "::error::Set repository = \"$GITHUB_SERVER_URL/$GITHUB_REPOSITORY\" in crates/cli/Cargo.toml" && exit 1
          fi

  build:
    needs: manifest
    strategy:
      matrix:
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          rust-toolchain: stable
          # On Linux it builds in a container with glibc 2.28, so that the program runs on older systems too.
          manylinux: "2_28"
          args: --profile dist --out wheels
      - name: Make the archive, and put its program to work
        run: |
          # The container's files belong to root.
          cp -R wheels dist
          tar -xzf "$(.ci/archive dist/*.whl "$TARGET")" -C "$RUNNER_TEMP"
          .ci/try-installed "$RUNNER_TEMP"/callboard-*/callboard
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  release:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum callboard-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --verify-tag callboard-* SHA256SUMS
