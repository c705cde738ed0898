#include "config/volumes.h"

#include <fmt/format.h>

#include "base/fact.h"
#include "base/files.h"
#include "base/json.h"
#include "base/ranges.h"

namespace nfsordma::config {
namespace {

struct Volume {
  std::string name;
  host::Line line;
  std::vector<std::string> options;
};

// The key and the value of a line of YAML, without brackets and quotes. A list's item has the key "-".
std::pair<std::string, std::string> yaml_pair(std::string_view line) {
  std::string text(trim(host::before_comment(line)));
  std::erase_if(text, [](char letter) { return std::string_view("[]'\"").find(letter) != std::string_view::npos; });
  const auto [key, value] = split_once(text, text.starts_with("- ") ? ' ' : ':');
  return {std::string(key), replace_all(value, " ", "")};
}

// A volume of another file system can have secrets in options of any name.
std::string nfs_options_in(std::string_view options) {
  std::vector<std::string> kept;
  for (const std::string_view option : split(options, ',')) {
    if (is_one_of(split_once(option, '=').first,
                  {"proto", "rdma", "tcp", "port", "vers", "nfsvers", "nconnect", "rsize", "wsize"})) {
      kept.emplace_back(option);
    }
  }
  return join(kept, ",");
}

// Of each document: its kind, its name and its mount options. A manifest can also hold Secrets.
std::string keep_volume_lines(std::string_view manifest) {
  std::string section;  // The latest key at the top level.
  bool in_options = false;
  const std::string kept = host::edit_lines(manifest, [&](std::string_view line) {
    const auto [key, value] = yaml_pair(line);
    if (key.empty()) {
      return std::string();
    }
    const bool is_top = !line.starts_with(' ');
    section = is_top ? key : section;
    in_options = key == "mountOptions" || (in_options && key == "-");
    if (in_options) {
      return "  mountOptions: " + nfs_options_in(value);
    }
    if (is_top && is_one_of(key, {"metadata", "spec"})) {
      return key + ":";
    }
    const bool is_kept = is_top ? is_one_of(key, {"---", "kind"}) : section == "metadata" && key == "name";
    return std::string(is_kept ? host::before_comment(line) : "");
  });
  return mentions(kept, {"PersistentVolume"}) ? kept : "";
}

void add_manifest(std::vector<Volume>& volumes, const host::Tree& tree, const std::string& file) {
  const std::string kept = tree.peek(file, keep_volume_lines).value_or("");
  if (kept.empty()) {
    tree.forget(file);
  }
  Volume volume;
  bool is_persistent_volume = false;
  for (const host::Line& line : host::lines_of(file, kept + "---")) {
    const auto [key, value] = yaml_pair(line.text);
    if (key == "---") {
      if (std::exchange(is_persistent_volume, false)) {
        volumes.push_back(volume);
      }
      volume = {};
    } else if (key == "kind") {
      is_persistent_volume = value == "PersistentVolume";
    } else if (key == "name") {
      // A label can be called so too, and is indented further.
      volume.name = volume.name.empty() || line.text.find_first_not_of(' ') <= 2 ? value : volume.name;
    } else if (key == "mountOptions" && !value.empty()) {
      volume.line = volume.options.empty() ? line : volume.line;
      volume.options.push_back(value);
    }
  }
}

void add_manifests(std::vector<Volume>& volumes, const host::Tree& tree, const std::string& directory, unsigned depth) {
  for (const std::string& name : tree.names_in(directory)) {
    if (const std::string path = fmt::format("{}/{}", directory, name);
        name.ends_with(".yaml") || name.ends_with(".yml")) {
      add_manifest(volumes, tree, path);
    } else if (depth > 0 && !mentions(name, {"."})) {
      add_manifests(volumes, tree, path, depth - 1);
    }
  }
}

// ".../volumes/kubernetes.io~csi/NAME/mount", or ".../kubernetes.io~nfs/NAME"
std::string kubernetes_volume_at(const std::string& path) {
  const std::size_t plugin = path.find("/volumes/kubernetes.io~");
  const auto parts = split(std::string_view(path).substr(std::min(plugin, path.size())), '/');
  return parts.size() > 3 ? std::string(parts[3]) : "";
}

// {"MountType": "nfs", "MountOpts": "addr=192.0.2.1,proto=rdma", "MountDevice": ":/models"}
Volume docker_volume_at(const host::Tree& tree, const std::string& path) {
  const std::string file = parent_of(path) + "/opts.json";
  const auto options_in = [](std::string_view text) {
    const Json saved = parse_json(text);
    return decode<std::string>(saved.is_object() ? saved.value("MountOpts", Json("")) : Json(), "MountOpts");
  };
  const auto kept = tree.peek(file, [&](std::string_view content) {
    return compact_json({{"MountOpts", nfs_options_in(options_in(content))}});
  });
  return {"", {file}, {kept ? options_in(*kept) : ""}};
}

}  // namespace

std::string owner_of_mount(const std::string& path) {
  if (mentions(path, {"/kubelet/"})) {
    return "Kubernetes";
  }
  if (mentions(path, {"/volumes/"}) && mentions(path, {"/_data"})) {
    return mentions(path, {"/containers/"}) ? "Podman" : "Docker";
  }
  if (mentions(path, {"/nova/mnt/", "/cinder/mnt/", "/cinder/backup_mount/", "/glance/mnt/", "/manila/mnt/",
                      "/cinder/nfs/"})) {
    return "OpenStack";
  }
  if (path.starts_with("/rhev/data-center/")) {
    return "oVirt";
  }
  return path.starts_with("/run/sr-mount/") ? "XCP-ng" : "";
}

void add_volumes(MountRequests& requests, const host::Tree& tree, const std::vector<std::string>& mount_points) {
  std::vector<Volume> manifests;
  if (any_of(mount_points, [](const std::string& path) { return !kubernetes_volume_at(path).empty(); })) {
    for (const char* distribution : {"k3s", "rke2"}) {
      add_manifests(manifests, tree, fmt::format("/var/lib/rancher/{}/server/manifests", distribution), 2);
    }
  }
  for (const std::string& path : mount_points) {
    Volume volume;
    if (const Volume* found = find_named(manifests, kubernetes_volume_at(path))) {
      volume = *found;
    } else if (owner_of_mount(path) == "Docker" && path.ends_with("/_data")) {
      volume = docker_volume_at(tree, path);
    }
    const auto options = Fact<host::MountOptions>::from([&] { return host::MountOptions(join(volume.options, ",")); });
    if (options && options->protocol()) {
      requests.first_command[path] = requests.commands.size();
      requests.commands.push_back({MountRequest::Origin::volume, volume.line, {}, path, "nfs", *options, *options});
    }
  }
}

}  // namespace nfsordma::config
