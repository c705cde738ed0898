#include "host/mount_options.h"

#include <libmount.h>

#include <functional>

#include <fmt/format.h>

#include "base/enum.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "base/units.h"

namespace nfsordma::host {
namespace {

const MountOptions::Names protocol_names{"proto", "tcp", "udp", "rdma"};
const MountOptions::Names version_names{"vers", "nfsvers", "v2", "v3", "v4", "v4.0", "v4.1", "v4.2"};

}  // namespace

MountOptions::MountOptions(const std::string& text) {
  std::string copy = text;
  char* rest = copy.data();
  char* name = nullptr;
  char* value = nullptr;
  std::size_t name_size = 0;
  std::size_t value_size = 0;
  const auto next = [&] { return ::mnt_optstr_next_option(&rest, &name, &name_size, &value, &value_size); };
  int status = next();
  for (; status == 0; status = next()) {
    options_.push_back(
        {{name, name_size}, value == nullptr ? std::nullopt : std::optional(std::string(value, value_size))});
  }
  // libmount drops the rest of the string at an open quote, and says nothing.
  if (status < 0 || std::count(text.begin(), text.end(), '"') % 2 != 0) {
    throw bad_input(fmt::format("'{}' is not a list of mount options", text));
  }
}

const MountOptions::Option* MountOptions::find(Names names) const {
  const auto found = std::find_if(options_.rbegin(), options_.rend(),
                                  [&](const Option& option) { return is_one_of(option.name, names); });
  return found == options_.rend() ? nullptr : &*found;
}

std::optional<std::string> MountOptions::value(std::string_view name) const {
  const Option* option = find({name});
  return option == nullptr ? std::nullopt : option->value;
}

std::optional<unsigned> MountOptions::number(std::string_view name, unsigned lowest, unsigned highest) const {
  if (!has(name)) {
    return std::nullopt;
  }
  const std::string text = value(name).value_or("");
  const auto parsed = parse_number(text);
  if (!parsed || *parsed < lowest || *parsed > highest) {
    throw bad_input(
        fmt::format("the mount option {}={} should be a number from {} to {}", name, text, lowest, highest));
  }
  return static_cast<unsigned>(*parsed);
}

std::optional<std::string> MountOptions::protocol() const {
  const Option* option = find(protocol_names);
  if (option == nullptr) {
    return std::nullopt;
  }
  const std::string name = option->value.value_or(option->name);
  return name.ends_with('6') ? name.substr(0, name.size() - 1) : name;
}

std::optional<std::string> MountOptions::version() const {
  const Option* option = find(version_names);
  const auto minor = value("minorversion");
  if (option == nullptr && !minor) {
    return std::nullopt;
  }
  const std::string version = option == nullptr ? "4" : option->value.value_or(option->name.substr(1));
  return version == "4" && minor ? "4." + *minor : version;
}

std::vector<std::string> MountOptions::protocol_options() const {
  std::vector<std::string> found;
  for (const Option& option : options_) {
    if (is_one_of(option.name, protocol_names)) {
      found.push_back(option.text());
    }
  }
  return found;
}

bool MountOptions::needs_multipath_client() const {
  return parse_number(value("nconnect").value_or("")) > 16U ||
         find({"remoteports", "localports", "localports_failover", "pconnect", "mdconnect", "spread_reads",
               "spread_writes"}) != nullptr;
}

void MountOptions::remove(Names names) {
  std::erase_if(options_, [&](const Option& option) { return is_one_of(option.name, names); });
}

void MountOptions::set(const std::string& name, const std::optional<std::string>& value) {
  remove({name});
  options_.push_back({name, value});
}

void MountOptions::set_transport(Transport transport, bool ipv6) {
  remove(protocol_names);
  set("proto", name_of(transport) + (ipv6 ? "6" : ""));
}

void MountOptions::set_version(const std::string& version) {
  remove(version_names);
  remove({"minorversion"});
  set("vers", version);
}

std::string MountOptions::text() const { return join(transformed(options_, std::mem_fn(&Option::text)), ","); }

std::string client_key(const MountOptions& options) {
  return fmt::format("{},{},{}", options.value("addr").value_or(""), options.version().value_or(""),
                     options.protocol().value_or(""));
}

bool would_merge(const MountOptions& one, const MountOptions& other) {
  const auto settled = [](const MountOptions& options) {
    return options.version().value_or("4") == "4" ? "4.2" : *options.version();
  };
  return settled(one) == settled(other) && settled(one).starts_with('4');
}

std::string free_version(const std::vector<MountOptions>& others) {
  for (std::string version : {"4.2", "4.1"}) {
    if (!any_of(others, [&](const MountOptions& each) { return would_merge(MountOptions("vers=" + version), each); })) {
      return version;
    }
  }
  return "3";
}

}  // namespace nfsordma::host
