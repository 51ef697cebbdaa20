#include "parsers/xla/op_name.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <vector>

#include "core/text.h"

namespace kprof::xla {
namespace {

/// JAX adds scopes of its own, for control flow, checkpoints and the subscripts of `einsum`.
bool is_added_by_jax(std::string_view scope, std::string_view outer) {
  constexpr auto words = std::to_array<std::string_view>(
      {"main", "while", "cond", "scan", "closed_call", "checkpoint", "rematted_computation", "remat",
       "shard_map", "custom_jvp_call", "custom_vjp_call", "custom_vjp_call_jaxpr"});
  return std::ranges::count(words, scope) > 0 || (scope == "body" && outer == "while") ||
         (scope.starts_with("branch_") && scope.ends_with("_fun")) || contains(scope, "->");
}

/// A word before a parenthesis is a transformation, and any other is a scope.
std::vector<std::string_view> scopes_in(std::string_view path) {
  std::vector<std::string_view> scopes;
  std::optional<std::size_t> differentiated_from;
  for (std::string_view outer; !path.empty();) {
    const std::string_view word = path.substr(0, path.find_first_of("/()"));
    const bool is_transformation = path.substr(word.size()).starts_with('(');
    path.remove_prefix(std::min(word.size() + 1, path.size()));
    // The backward pass of a checkpoint tells the forward pass's whole path again.
    if (is_transformation && word == "jvp") {
      differentiated_from = differentiated_from.value_or(scopes.size());
      scopes.resize(*differentiated_from);
    }
    if (is_transformation || word.empty()) continue;
    if (!is_added_by_jax(word, outer)) scopes.push_back(word);
    outer = word;
  }
  return scopes;
}

std::string_view direction_of(std::string_view path, bool trains) {
  if (contains(path, "rematted_computation")) return "recompute";
  if (contains(path, "transpose(")) return "backward";
  return contains(path, "jvp(") || !trains ? "forward" : "";
}

}  // namespace

bool mentions_backward_pass(std::string_view text) { return contains(text, "transpose(jvp("); }

Scope scope_of(std::string_view op_name, std::string_view program, bool trains) {
  // Merged instructions list several names. Old versions end each with the primitive's parameters.
  std::string_view path = op_name.substr(0, op_name.find_first_of(";["));
  const std::size_t primitive = path.rfind('/');
  path = path.substr(0, primitive == std::string_view::npos ? 0 : primitive);

  std::vector<std::string_view> scopes = scopes_in(path);
  if (!path.starts_with("jit(") && !path.starts_with("pjit(") && !path.starts_with("pmap(")) {
    consume_prefix(program, "jit_");
    if (!program.empty()) scopes.insert(scopes.begin(), program);
  }
  return {fmt::to_string(fmt::join(scopes, ".")), direction_of(path, trains)};
}

}  // namespace kprof::xla
