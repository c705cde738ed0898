#pragma once

#include <map>
#include <string_view>
#include <vector>

namespace nfsordma {

// Finds exports or mounts by their path without a search: a host can have ten thousand. The items must outlive it.
template <class Item>
class PathIndex {
 public:
  explicit PathIndex(const std::vector<Item>& items) {
    for (const Item& item : items) {
      if constexpr (requires { item.path(); }) {
        items_[item.path()].push_back(&item);
      } else {
        items_[item.path].push_back(&item);
      }
    }
  }
  explicit PathIndex(const std::vector<Item>&& items) = delete;

  // In the items' order.
  const std::vector<const Item*>& at(std::string_view path) const {
    static const std::vector<const Item*> none;
    const auto found = items_.find(path);
    return found == items_.end() ? none : found->second;
  }

  const Item* last_at(std::string_view path) const { return at(path).empty() ? nullptr : at(path).back(); }

  // The last of those at the nearest directory above a normal path.
  const Item* above(std::string_view path) const {
    while (path.size() > 1 && path.starts_with('/')) {
      path = path.substr(0, std::max<std::size_t>(path.rfind('/'), 1));
      if (const Item* item = last_at(path)) {
        return item;
      }
    }
    return nullptr;
  }

  const Item* at_or_above(std::string_view path) const { return at(path).empty() ? above(path) : last_at(path); }

 private:
  std::map<std::string_view, std::vector<const Item*>> items_;
};

}  // namespace nfsordma
