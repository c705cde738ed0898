#pragma once

#include <optional>
#include <string>

#include "base/address.h"
#include "base/units.h"
#include "host/mount_options.h"
#include "host/nfs.h"

namespace nfsordma::mount {

// What the user asked of a test mount.
struct Spec {
  host::MountOptions options;
  Transport transport = Transport::tcp;
  std::optional<std::string> version;  // Absent: the newest that the server offers.
  unsigned connections = 1;
  std::uint16_t port = 0;

  // Refuses options that would spoil the proof, or could hang the run.
  static Spec parse(const std::string& text);
};

// An export, and how to reach it.
struct Source {
  ExportName name;
  Address address;
  Spec spec;
};

// The options that go to the kernel: the user's, and those that every test mount has.
// A call that gets no answer fails after about `timeout`.
host::MountOptions kernel_options(const Source& source, const std::string& version, Duration timeout);

}  // namespace nfsordma::mount
