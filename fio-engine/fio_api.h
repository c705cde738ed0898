#pragma once

// fio's headers are C, but include <atomic> under C++, and define macros that break the standard library.
// So this comes after every other include.
#include <atomic>

// clang-format off
extern "C" {
#include <config-host.h>
#include <fio.h>
#include <optgroup.h>
}
// clang-format on

#undef min
#undef max
#undef fallthrough
