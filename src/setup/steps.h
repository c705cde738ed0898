#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "host/nfs.h"

// The changes that setup can make. Each is plain data, which the journal stores, with the same three verbs:
//
//   command()  what an admin would type for the same effect
//   apply()    makes the change, then reads it back
//   revert()   takes it away again; harmless if it was never made, or only half
namespace nfsordma::setup {

// A module stays loaded: it changes no behaviour by itself, and something else may have come to need it.
struct LoadModule {
  static constexpr const char* kind = "load_module";
  std::string name;

  std::string command() const;
  void apply() const;
  void revert() const {}

  static void fields(auto& self, auto& field) { field("name", self.name); }
};

struct AddSoftDevice {
  static constexpr const char* kind = "add_soft_device";
  std::string driver;
  std::string name;
  std::string netdev;

  std::string command() const;
  void apply() const;
  void revert() const;

  static void fields(auto& self, auto& field) {
    field("driver", self.driver);
    field("name", self.name);
    field("netdev", self.netdev);
  }
};

struct StartNfsServer {
  static constexpr const char* kind = "start_nfs_server";

  static std::string command();
  static void apply();
  static void revert();

  static void fields(auto& /*self*/, auto& /*field*/) {}
};

// The kernel can remove a listener only by stopping the server, so a plan adds it last.
struct AddListener {
  static constexpr const char* kind = "add_listener";
  std::uint16_t port = 0;

  std::string command() const;
  void apply() const;
  void revert() const {}

  static void fields(auto& self, auto& field) { field("port", self.port); }
};

struct AddExport {
  static constexpr const char* kind = "add_export";
  std::string path;
  std::string clients;
  std::string options;

  std::string command() const;
  void apply() const;
  void revert() const;

  static void fields(auto& self, auto& field) {
    field("path", self.path);
    field("clients", self.clients);
    field("options", self.options);
  }
};

struct MakeFolder {
  static constexpr const char* kind = "make_folder";
  std::string path;

  std::string command() const;
  void apply() const;
  void revert() const;

  static void fields(auto& self, auto& field) { field("path", self.path); }
};

// Applying it includes proving that the mount is on RDMA.
struct MountExport {
  static constexpr const char* kind = "mount_export";
  ExportName source;
  std::string path;
  std::string options;

  std::string command() const;
  void apply() const;
  void revert() const;

  static void fields(auto& self, auto& field) {
    field("export", self.source);
    field("path", self.path);
    field("options", self.options);
  }
};

using Step = std::variant<LoadModule, AddSoftDevice, StartNfsServer, AddListener, AddExport, MakeFolder, MountExport>;

std::string command_of(const Step& step);

}  // namespace nfsordma::setup
