#pragma once

#include <string_view>

#include "core/op_call.h"
#include "parsers/xla/hlo_module.h"

namespace kprof::xla {

/// Adds an instruction's results under the name of its op, and then those of its attributes that decide its
/// cost, under their names in XLA.
void add_results(std::string_view op, Message shape, Arguments& arguments);
void add_attributes(std::string_view op, Message fields, const HloModule& module, Arguments& arguments);

}  // namespace kprof::xla
