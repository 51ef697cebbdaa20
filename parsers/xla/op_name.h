#pragma once

#include <string>
#include <string_view>

namespace kprof::xla {

/// Where in a JAX program an instruction comes from.
struct Scope {
  std::string module;          ///< The jitted function and the named scopes in it: "train.Mlp.Dense_0".
  std::string_view direction;  ///< "forward", "backward" or "recompute". Empty if it is none or unknown.
};

/// Does the text, which may be a whole program, hold the name of an instruction of a backward pass?
bool mentions_backward_pass(std::string_view text);

/// `op_name` is like "jit(train)/transpose(jvp(Mlp))/Dense_0/dot_general", and `program` like "jit_train".
/// In a program that `trains`, what is outside the differentiated function has no direction.
Scope scope_of(std::string_view op_name, std::string_view program, bool trains);

}  // namespace kprof::xla
