# shellcheck shell=bash disable=SC2154  # scripts/lab sets the paths.
# SoftiWARP, which Debian's kernels leave out: built once for each image, from Debian's own source.

# build_siw RELEASE: the packages are only unpacked, so this machine gets no kernel headers.
build_siw() {
  local headers=linux-headers-$1 work=$image/siw-partial package packages
  rm -rf "$work"
  mkdir "$work"
  cd "$work" || return
  mapfile -t packages < <(apt-cache depends "$headers" | grep -oE 'linux-(headers|kbuild)-\S+' | sort -u)
  apt-get download "${packages[@]}" "linux-source-$kernel" || return
  for package in ./*.deb; do
    dpkg-deb --extract "$package" . || return
  done
  tar -xf "usr/src/linux-source-$kernel.tar.xz" --strip-components=4 \
    "linux-source-$kernel/drivers/infiniband/sw/siw" || return
  # The module needs no BTF, which only pahole can make.
  make -j "$(nproc)" -C usr/src/linux-headers-*-common O="$work/usr/src/$headers" M="$work/siw" CONFIG_RDMA_SIW=m \
    CONFIG_DEBUG_INFO_BTF_MODULES= modules &&
    strip --strip-debug -o "$image/siw.ko" siw/siw.ko && rm -rf "$work"
}

install_siw() {
  local guest release image kernel
  [[ $(system_of server) == "$(system_of client)" && $(suite_of server) == "$(host_suite)" ]] ||
    die "siw is built only for two guests with one kernel of this machine's own suite"
  image=$(image_of server) kernel=$(system_of server | cut -d - -f 2)
  release=$(guest_ssh -n server uname -r)
  if [[ ! -f $image/siw.ko ]]; then
    say "Building siw for Linux $release (once; about a minute)"
    quietly "$cache/siw.log" build_siw "$release"
  fi
  for guest in "${guests[@]}"; do
    guest_ssh "$guest" "install -Dm 644 /dev/stdin /lib/modules/$release/extra/siw.ko && depmod" <"$image/siw.ko"
  done
}
