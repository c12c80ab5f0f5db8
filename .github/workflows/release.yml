# A tag such as v0.1.0 gives a draft release with a wheel and an archive for each platform.
# Run by hand, it only builds them.
name: Release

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
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    env:
      NAME: ferro-${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: "17"

      # On Linux this builds in a container with glibc 2.28. A static musl binary could not load
      # the system's Kerberos library.
      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          rust-toolchain: stable
          args: --release --out wheels

      - name: Run the README's job with it
        run: |
          pip install wheels/*.whl
          if [[ $GITHUB_REF_TYPE == tag ]]; then
            test "$(ferro --version)" = "ferro ${GITHUB_REF_NAME#v}"
          fi
          FERRO_TUNING=no-build SPARK_LOCAL_IP=127.0.0.1 ferro submit examples/pi.py | grep 'Pi is roughly 3.14'

      - name: Pack the binary, its completions and its man pages
        run: |
          share=$NAME/share
          mkdir -p dist "$NAME/bin" "$share"/{bash-completion/completions,zsh/site-functions,fish/vendor_completions.d,doc/ferro}
          cp "$(command -v ferro)" "$NAME/bin"
          cp -R LICENSE README.md docs "$share/doc/ferro"
          ferro completions bash > "$share/bash-completion/completions/ferro"
          ferro completions zsh > "$share/zsh/site-functions/_ferro"
          ferro completions fish > "$share/fish/vendor_completions.d/ferro.fish"
          ferro man "$share/man/man1"
          tar -czf "dist/$NAME.tar.gz" "$NAME"
          cp wheels/*.whl dist

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum -- *.tar.gz *.whl > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ./*
