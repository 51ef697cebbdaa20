#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gen/emit/code.h"
#include "gen/lower/nest.h"

namespace kprof::gen {

/// The runtime's name for a type in memory.
constexpr std::string_view cpp_type(Type type) { return traits_of(type).in_cpp; }

/// Writes expressions as C++. A part that occurs twice gets a variable, and an arm that is not taken is not
/// run.
class CppPrinter {
 public:
  CppPrinter(const Lowered& lowered, Code& code) : lowered_(lowered), code_(&code) {}

  /// The value, widened for arithmetic. Statements that it needs are added to the code first.
  std::string value(const Expr& e);
  std::string address(const Expr& load);

  /// From now on, `e` is written as `text`.
  void bind(const Expr& e, std::string text) { names_.emplace_back(e, std::move(text)); }
  bool is_bound(const Expr& e) const { return find(e) != nullptr; }
  /// Whether a load or a guard is left in it.
  bool touches_memory(const Expr& e) const;
  /// Computes `e` here, into a variable.
  void hoist(const Expr& e) { declare(e, value(e)); }
  /// Forgets the variables that `work` declares.
  void scoped(const std::function<void()>& work);
  std::string new_name() { return fmt::format("v{}", next_name_++); }

 private:
  const std::string* find(const Expr& e) const;
  void find_repeats(const Expr& e, Exprs& seen);
  std::string declare(const Expr& e, const std::string& text);
  std::string print(const Expr& e, int context);
  std::string spelled_out(const Expr& e, int context);
  std::optional<std::string> activation(const Expr& e);
  std::string operation(const Expr& e, int context);
  std::string cast(const Expr& e);
  std::pair<std::string, std::string> arm(const Expr& e, int context);
  std::string branch(const Expr& e, int context);

  const Lowered& lowered_;
  Code* code_;
  std::vector<std::pair<Expr, std::string>> names_;
  Exprs repeats_;
  int next_name_ = 0;
};

}  // namespace kprof::gen
