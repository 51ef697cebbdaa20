#include "gen/library/signature.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "gen/syntax/elaborate.h"
#include "gen/syntax/evaluator.h"
#include "gen/texts.h"

namespace kprof::gen {
namespace {

/// Goes through an op's statements, and evaluates no more than the conditions of its tensors need.
class Reader {
 public:
  explicit Reader(const Assignments& arguments) : arguments_(arguments) {}

  void read(const Statement& statement) {
    const std::string_view keyword = statement.keyword;
    if (keyword == "op") signature.name = statement.name;
    if (keyword == "param") parameter(statement);
    if (keyword == "let" || keyword == "def") define_if_known(statement);
    const bool is_argument =
        keyword == "input" || keyword == "output" || keyword == "update" || keyword == "alias";
    if (!is_argument || !holds(statement)) return;
    const std::string name(statement.name);
    if (keyword == "input") signature.inputs.push_back(name);
    if (keyword == "output") signature.outputs.push_back({name});
    if (keyword == "update") signature.outputs.push_back({name, name});
    for (Signature::Output& output : signature.outputs) {
      if (keyword == "alias" && output.name == name) output.overwrites = chosen_name(statement.value);
    }
  }

  Signature signature;

 private:
  bool is_true(const Syntax& condition) {
    return located(condition.at, [&] { return as_truth(evaluator_.evaluate(condition)); });
  }
  bool holds(const Statement& statement) { return !statement.condition || is_true(statement.condition); }

  std::string_view chosen_name(const Syntax& syntax) {
    if (syntax.kind != Syntax::Kind::conditional) return syntax.word;
    return chosen_name(syntax.parts[is_true(syntax.parts[1]) ? 0 : 2]);
  }

  void parameter(const Statement& statement) {
    check_kind(statement);
    Evaluator::Global& global = evaluator_.globals[statement.name] = {&statement};
    const auto given = std::ranges::find(arguments_, statement.name, &Assignments::value_type::first);
    global.is_given = given != arguments_.end();
    if (global.is_given) global.value = parse_parameter(statement, given->second);
  }

  /// One that needs a size stays undefined. Its mistakes are told when the sizes are known.
  void define_if_known(const Statement& statement) try {
    if (!holds(statement)) return;
    Evaluator::Global global{&statement};
    if (statement.keyword == "let") global.value = evaluator_.evaluate(statement.value);
    evaluator_.globals[statement.name] = global;
  } catch (const Error&) {
    evaluator_.globals.erase(statement.name);
  }

  const Assignments& arguments_;
  Program program_;
  Evaluator evaluator_{program_};
};

}  // namespace

Signature signature_of(const Source& op, const Assignments& arguments) {
  const std::vector<std::string> known = parameter_names(op);
  for (const auto& [name, value] : arguments) {
    if (std::ranges::count(known, name) > 0) continue;
    throw UnknownName(name, known, "{} has no parameter {}; it has: {}", op.name, name,
                      known.empty() ? "none" : fmt::to_string(fmt::join(known, ", ")));
  }
  const Source common{"in a built-in function", std::string(embedded_text("ops/common.op")), true};
  const std::array files{parse(common), parse(op)};
  Reader reader(arguments);
  for (const std::vector<Statement>& statements : files) {
    for (const Statement& statement : statements) reader.read(statement);
  }
  return reader.signature;
}

}  // namespace kprof::gen
