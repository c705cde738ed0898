# shellcheck shell=bash disable=SC2154  # scripts/lab sets the paths.
# The guests' disk image: built once for each kernel and recipe, and kept outside the checkout.

# image_directory KERNEL: named after the recipe, so that editing the recipe makes a new image.
image_directory() {
  local recipe
  recipe=$(cd "$repo/scripts/guest" && find . -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum)
  echo "$cache/image-$1-${recipe:0:12}"
}

# This machine's own Debian sources, so that its mirror and proxy serve the guests too.
debian_sources() {
  # shellcheck disable=SC2016  # apt expands these.
  apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' 'Origin: Debian' 'Identifier: Packages' |
    grep -E ' bookworm(-security|-updates)? main$' | sort -u
}

# ensure_image KERNEL
ensure_image() {
  local image package=linux-image-amd64 sources
  image=$(image_directory "$1")
  [[ -d $image ]] && return
  [[ $1 == 6.1 ]] || package=linux-image-$1-amd64

  say "Building the guests' image with Linux $1 in $cache, as root (once; about two minutes)"
  quietly "$cache/image.log" as_root apt-get update
  mapfile -t sources < <(debian_sources)
  ((${#sources[@]} > 0)) || die "the lab needs Debian 12 (bookworm) among this machine's apt sources"

  rm -rf "$cache/image-$1-"*
  mkdir "$image.partial"
  quietly "$cache/image.log" as_root "$repo/scripts/guest/make-image" "$package" "$image.partial" "${sources[@]}"
  mv "$image.partial" "$image"
}
