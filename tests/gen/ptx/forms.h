#pragma once

#include <set>

#include "tests/gen/ptx/module.h"

namespace kprof::ptx {

/// An instruction's name, without what the ISA lets compilers spell in several ways: the type of bits that
/// are only moved or tested for equality, cache hints, defaults, and the order of qualifiers. A wgmma's
/// columns are N.
std::string form_of(std::string_view name);

std::set<std::string> forms_in(const Module& module);

}  // namespace kprof::ptx
