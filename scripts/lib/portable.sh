# shellcheck shell=bash disable=SC2154  # common.sh sets the paths.
# The build that needs nothing but glibc 2.28.

# Named after its recipe, so that editing the recipe makes a new one.
toolchain=$cache/toolchain-$(sha256sum <"$repo/scripts/portable-toolchain" | cut -c 1-12)
readonly toolchain

why_not_portable() {
  if [[ $(uname -m) != x86_64 ]]; then
    echo 'it is made on x86-64'
  elif ! grep -qx ID=debian /etc/os-release; then
    echo 'it is made on Debian'
  elif [[ ! -f $toolchain/toolchain.cmake ]] && ! command -v micromamba >/dev/null; then
    echo "its compiler comes from conda-forge, and micromamba is not installed"
  fi
}

ensure_toolchain() {
  [[ -z $(why_not_portable) ]] || die "cannot make the portable build: $(why_not_portable)"
  install_packages portable
  mkdir -p "$cache" "$repo/build"
  if [[ ! -f $toolchain/toolchain.cmake ]]; then
    say "Making the portable toolchain in $cache (once; about three minutes)"
    rm -rf "$cache"/toolchain-* "$repo/build/portable"
    quietly "$cache/toolchain.log" "$repo/scripts/portable-toolchain" "$toolchain"
  fi
}

# build_portable [CMAKE_ARGUMENT...]: into build/portable.
build_portable() {
  ensure_toolchain
  quietly "$repo/build/configure.log" cmake -S "$repo" -B "$repo/build/portable" -G Ninja \
    -DCMAKE_TOOLCHAIN_FILE="$toolchain/toolchain.cmake" "$@"
  cmake --build "$repo/build/portable" --parallel "$(nproc)" --target product >&2
}
