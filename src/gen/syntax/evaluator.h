#pragma once

#include <map>
#include <stdexcept>

#include "gen/ir/linear.h"
#include "gen/ir/program.h"
#include "gen/syntax/parser.h"
#include "gen/syntax/value.h"

namespace kprof::gen {

/// Runs `work`, and gives the mistakes that it finds this position unless they have one.
template <typename Work>
auto located(Position at, const Work& work) try {
  return work();
} catch (const SourceError&) {
  throw;
} catch (const UsageError&) {
  throw;
} catch (const Error& error) {
  throw SourceError(at, error.what());
} catch (const std::overflow_error&) {
  throw SourceError(at, "a size or index exceeds 64 bits");
}

/// Gives expressions their values. What depends on parameters alone is computed; the rest becomes IR. Each
/// index of a load is proved to be in range, or gets a guard in `program`.
class Evaluator {
 public:
  struct Global {
    const Statement* statement = nullptr;
    std::optional<Value> value;  ///< A parameter takes its default when it is first needed.
    bool is_given = false;
  };

  /// An axis, as an index into the tensor that it spans.
  struct Range {
    Expr axis;
    std::int64_t origin = 0;
  };

  explicit Evaluator(Program& program) : program_(program) {}

  std::map<std::string_view, Global> globals;

  /// Throws SourceError, or UsageError for a parameter that has no value.
  Value evaluate(const Syntax& syntax);
  /// The items' values, with lists spliced in.
  Exprs evaluate_list(std::span<const Syntax> items);
  /// The value of `body` over `axes`, which are added to `ranges`.
  Expr evaluate_over(std::span<const Syntax> axes, const Syntax& body, std::vector<Range>& ranges);

 private:
  /// What changes from one part of an expression to another.
  struct Scope {
    std::map<std::string_view, Value> locals;
    Facts facts;
    bool is_never_run = false;
    bool is_in_branch = false;
    int depth = 0;
  };
  Value evaluate_in(Scope scope, const Syntax& syntax);
  Value evaluate_if(const Expr& condition, bool holds, const Syntax& syntax);
  Value dispatch(const Syntax& syntax);

  Value name(std::string_view word);
  Value operation(const Syntax& syntax);
  Value chain(const Syntax& syntax);
  Value conditional(const Syntax& syntax);
  Value call(const Syntax& syntax);
  Value reduction(const Syntax& syntax);
  Value slice(const Syntax& syntax);
  Value index(const Syntax& syntax);
  Expr in_range(const Expr& index, const Tensor& tensor, std::size_t dimension);
  void bind_axis(const Syntax& syntax, Scope& scope, std::vector<Range>& ranges);

  Program& program_;
  Scope scope_;
  int steps_ = 0;
};

}  // namespace kprof::gen
