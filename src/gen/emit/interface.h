#pragma once

#include "gen/emit/code.h"
#include "gen/kernel.h"

// What a kernel's source shows to its caller, on any target.

namespace kprof::gen {

/// The comment at the top. `usage` tells how to build and call it.
std::string heading_of(const Kernel& kernel, std::string_view usage);

/// "const f16* A_in"
std::string declaration_of(const Buffer& buffer, std::string_view qualifier = "");

/// `struct Tensors`, with a pointer to each buffer and, if they vary, the `rows` of this chunk.
void emit_tensors(Code& code, const Kernel& kernel);

/// Starts an exported function that takes the caller's buffers, the rows if they vary, and the workspace. It
/// declares `t` from them.
void open_launcher(Code& code, const Kernel& kernel, std::string_view result, std::string_view suffix,
                   std::string_view more_parameters);

/// Within such a function, makes `body` run for all rows: if they vary, for each `capacity` of them in turn.
void for_each_chunk(Code& code, const Kernel& kernel, const std::function<void()>& body);

/// The constant that tells the workspace's size.
void emit_workspace_size(Code& code, const Kernel& kernel);

/// The name of a nest's struct.
inline std::string struct_name(const Kernel& kernel, std::size_t nest) {
  return fmt::format("Nest{}_{}", nest, kernel.lowered.nests[nest].name);
}

}  // namespace kprof::gen
