#pragma once

#include <functional>
#include <string>

namespace nfsordma {

// Told what is going on, and how much of it is done, from 0 to 1. May be empty.
using OnProgress = std::function<void(const std::string& activity, double fraction_done)>;

// How a long task speaks to the user while it runs. Only cli/ prints.
struct Observer {
  OnProgress progress = [](const std::string& /*activity*/, double /*fraction_done*/) {};
  std::function<void(const std::string&)> say = [](const std::string& /*line*/) {};
  std::function<void(const std::string&)> warn = [](const std::string& /*line*/) {};
};

}  // namespace nfsordma
