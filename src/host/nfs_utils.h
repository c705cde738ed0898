#pragma once

#include <optional>

#include "host/tree.h"

// What differs between releases of nfs-utils.
namespace nfsordma::host {

enum class Feature {
  nfs_conf,     // From 2.1.1. Before it, the server takes its options from /etc/default.
  drop_ins,     // From 2.5.2: nfs.conf.d.
  subsections,  // From 2.8.3, [Server "a"] and [Server "b"] can each have the same key.
  xprtsec,      // These three are export options, from 2.6.3, 2.6.3 and 2.9.1.
  reexport,
  sign_fh
};

// Distributions backport these, so the host's own programs are asked. For a copy that lacks their answer it goes by the
// package's version, or the distribution's release. Nothing if those are not known either.
std::optional<bool> nfs_utils_has(const Tree& tree, Feature feature);

}  // namespace nfsordma::host
