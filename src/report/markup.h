#pragma once

#include <string>

#include "report/document.h"

namespace nfsordma::report {

// For the content or a quoted attribute of HTML or XML.
std::string escape_markup(const std::string& text);

std::string draw(const BarChart& chart);
std::string draw(const LineChart& chart);

}  // namespace nfsordma::report
