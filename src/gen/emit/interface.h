#pragma once

#include "gen/emit/code.h"
#include "gen/kernel.h"

// What a kernel's source shows to its caller, on any target.

namespace kprof::gen {

/// The comment at the top. `usage` tells how to build and call it.
std::string heading_of(const Kernel& kernel, std::string_view usage);

/// "const f16* A_in"
std::string declaration_of(const Buffer& buffer, std::string_view qualifier = "");

/// The caller's buffers, and then `void* workspace`.
std::string launcher_parameters(const Kernel& kernel);

/// `struct Tensors`, with a pointer to each buffer.
void emit_tensors(Code& code, const Kernel& kernel);

/// Declares `t` from launcher_parameters().
void emit_tensors_of_launcher(Code& code, const Kernel& kernel);

/// The constant that tells the workspace's size.
void emit_workspace_size(Code& code, const Kernel& kernel);

/// The name of a nest's struct.
inline std::string struct_name(const Kernel& kernel, std::size_t nest) {
  return fmt::format("Nest{}_{}", nest, kernel.lowered.nests[nest].name);
}

}  // namespace kprof::gen
