#pragma once

#include "gen/emit/code.h"
#include "gen/kernel.h"

// What a kernel's source shows to its caller, on any target.

namespace kprof::gen {

/// The comment at the top. `usage` tells how to build and call it.
std::string heading_of(const Kernel& kernel, std::string_view usage);

/// "const f16* A_in"
std::string declaration_of(const Buffer& buffer, std::string_view qualifier = "");

/// `struct Tensors`, with a pointer to each buffer.
void emit_tensors(Code& code, const Kernel& kernel);

/// Starts an exported function that takes the caller's buffers and the workspace, and declares `t` from them.
void open_launcher(Code& code, const Kernel& kernel, std::string_view result, std::string_view suffix,
                   std::string_view more_parameters);

/// The constant that tells the workspace's size.
void emit_workspace_size(Code& code, const Kernel& kernel);

/// The name of a nest's struct.
inline std::string struct_name(const Kernel& kernel, std::size_t nest) {
  return fmt::format("Nest{}_{}", nest, kernel.lowered.nests[nest].name);
}

}  // namespace kprof::gen
