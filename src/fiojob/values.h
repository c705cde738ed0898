#pragma once

#include <string>
#include <string_view>

#include "fiojob/options.h"

namespace nfsordma::fiojob {

// Each ${NAME} becomes its value. One that is not set stays as it is.
std::string with_variables(std::string_view text);

// The value of a kept option, written so that fio, with no kb_base, and our own parsers read what fio would have read.
// Throws if fio would not read what the author meant, or might hand the value to a shell.
std::string plain_value(const KnownOption& option, const std::string& value, unsigned kb_base);

}  // namespace nfsordma::fiojob
