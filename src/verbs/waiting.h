#pragma once

#include <array>

namespace nfsordma::verbs {

// Polling is fastest on hardware. A software device does its work on the CPU, and polling would starve it.
enum class Waiting { automatic, poll, events };
constexpr auto names(Waiting /*unused*/) { return std::array{"auto", "poll", "events"}; }

}  // namespace nfsordma::verbs
