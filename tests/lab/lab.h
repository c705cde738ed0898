#pragma once

#include "support/support.h"

// These tests drive the guests of `scripts/lab up`, as an admin would, and check the product against other tools.
namespace nfsordma::lab {

// A shell command, as root.
Ran on_server(const std::string& command);
Ran on_client(const std::string& command);

// Its trimmed output. A failure ends the test.
std::string server(const std::string& command);
std::string client(const std::string& command);

// One on each, at the same time.
void on_both(const std::string& on_the_server, const std::string& on_the_client);

// "reboot client", "net ip link ..."
void lab_script(const std::string& arguments);

void copy_to_client(const std::string& file, const std::string& directory);

// Stock guests: no RDMA device, no export. A kernel oops fails the test.
class StockLab : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;
};

// Soft-RoCE on both guests, and a tmpfs at /srv/export, exported with root squashed. Afterwards nothing of nfsordma's
// may be left on either guest. Tests share the guests, so one that changes them registers an undo.
class ReadyLab : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  void change_server(const std::string& command, const std::string& undo);
  void change_client(const std::string& command, const std::string& undo);

  // A mount of the export that belongs to the host, at /mnt/host.
  void mount_on_client(const std::string& options);

  // For changes that cannot be undone: the next test gets new guests.
  static void spoil();

 private:
  std::vector<std::function<void()>> undos_;
};

// Counts the bytes of the server's packets with nftables, which the product knows nothing of.
class WireCounter {
 public:
  struct Bytes {
    std::uint64_t roce = 0;  // UDP 4791
    std::uint64_t tcp = 0;   // TCP 2049
  };

  WireCounter();
  ~WireCounter();

  // Since the last call.
  static Bytes take();
};

inline const std::string the_export = "192.0.2.1:/srv/export";

}  // namespace nfsordma::lab
