#include "gen/syntax/elaborate.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "gen/ir/build.h"

namespace kprof::gen {
namespace {

constexpr std::size_t max_tensors = 64;

/// Its elements if it had any. An empty tensor has strides too.
Count span_of(Shape shape) {
  std::erase(shape, 0);
  return element_count(shape);
}

class Elaborator {
 public:
  Elaborator(const Assignments& arguments, const std::optional<std::vector<Offer>>& offers)
      : arguments_(arguments), offers_(offers) {}

  void run(const Statement& statement) {
    if (statement.condition && !located(statement.condition.at, [&] { return holds(statement.condition); }))
      return;
    located(statement.keyword == "require" ? statement.value.at : statement.at, [&] { dispatch(statement); });
  }

  Program finish(const std::vector<Statement>& statements, Position start) {
    if (program_.ids_of(Role::output).empty()) throw SourceError(start, "the op has no output");
    if (offers_ && offers_->size() != program_.ids_of(Role::input).size()) refuse_offers();
    for (const Statement& statement : statements) {
      if (statement.keyword == "param") located(statement.at, [&] { describe_parameter(statement); });
    }
    return std::move(program_);
  }

 private:
  bool holds(const Syntax& condition) { return as_truth(evaluator_.evaluate(condition)); }

  void dispatch(const Statement& statement) {
    const std::string_view keyword = statement.keyword;
    if (keyword == "op") program_.name = statement.name;
    if (keyword == "param") parameter(statement);
    if (keyword == "let") define(statement, evaluator_.evaluate(statement.value));
    if (keyword == "def") define(statement, std::nullopt);
    if (keyword == "require" && !holds(statement.value)) throw Error("{}", with_values(statement.message));
    if (keyword == "input") input(statement);
    if (keyword == "stage" || keyword == "output") computed(statement);
    if (keyword == "update") update(statement);
    if (keyword == "alias") alias(statement);
  }

  Evaluator::Global& define(const Statement& statement, std::optional<Value> value) {
    Evaluator::Global& global = evaluator_.globals[statement.name];
    if (global.statement && global.statement->at.source == statement.at.source)
      throw Error("{} is already defined, on line {}", statement.name, global.statement->at.line);
    return global = {&statement, std::move(value)};
  }

  void parameter(const Statement& statement) {
    check_kind(statement);
    Evaluator::Global& global = define(statement, std::nullopt);
    const auto given = std::ranges::find(arguments_, statement.name, &Assignments::value_type::first);
    global.is_given = given != arguments_.end();
    if (global.is_given) global.value = parse_parameter(statement, given->second);
  }

  /// As in a report, defaults are left out, except for the type.
  void describe_parameter(const Statement& statement) {
    const std::string text = to_text(evaluator_.evaluate(statement.subject()), false);
    program_.parameters.emplace(statement.name, text);
    if (statement.name != "dtype" && statement.value &&
        to_text(evaluator_.evaluate(statement.value), false) == text)
      return;
    program_.params += fmt::format("{}{}={}", program_.params.empty() ? "" : ",", statement.name, text);
  }

  /// Replaces each "{name}".
  std::string with_values(const Syntax& message) {
    std::string text;
    std::string_view rest = message.word;
    for (std::size_t open = 0; (open = rest.find('{')) < rest.find('}') && rest.find('}') < rest.size();) {
      const std::string_view name = rest.substr(open + 1, rest.find('}') - open - 1);
      text += rest.substr(0, open);
      text += to_text(evaluator_.evaluate({Syntax::Kind::name, name, message.at}));
      rest.remove_prefix(open + name.size() + 2);
    }
    return text += rest;
  }

  int add(Tensor tensor, const Statement& statement) {
    for (const Syntax& attribute : statement.attributes) {
      const Value value = attribute.parts.empty() ? std::string() : evaluator_.evaluate(attribute.parts[0]);
      const auto* scalar = std::get_if<Expr>(&value);
      const bool is_condition = scalar && (*scalar)->type == Type::boolean;
      if (!is_condition || as_truth(value))
        tensor.attributes.emplace(attribute.word, is_condition ? "" : to_text(value));
    }
    if (tensor.is_constant() && tensor.role != Role::input) throw Error("only an input can be @constant");
    if (span_of(tensor.shape) > max_index) throw Error("{} has over 2^50 elements", tensor.name);
    if (program_.tensors.size() == max_tensors) throw Error("the op has over {} tensors", max_tensors);
    program_.tensors.push_back(std::move(tensor));
    return static_cast<int>(program_.tensors.size()) - 1;
  }

  [[noreturn]] void refuse_offers(std::string_view missing = {}) const {
    const auto names =
        transformed(program_.ids_of(Role::input), [&](int id) { return program_.tensors[id].name; });
    if (!missing.empty()) throw UsageError("{} needs another --input, for {}", program_.name, missing);
    throw UsageError("with these parameters {} takes {} inputs ({}), and not {}", program_.name, names.size(),
                     fmt::join(names, ", "), offers_->size());
  }

  void input(const Statement& statement) {
    const Syntax& pattern = statement.type;
    if (pattern.kind != Syntax::Kind::index)
      throw SourceError(pattern.at, "an input needs a type and a shape, such as f32[m, n]");
    const std::size_t number = program_.ids_of(Role::input).size();
    if (offers_ && number >= offers_->size()) refuse_offers(statement.name);
    if (offers_) infer_parameters(evaluator_, pattern, (*offers_)[number]);

    const Type type = type_of(pattern.parts[0]);
    const Exprs sizes = evaluator_.evaluate_list(std::span(pattern.parts).subspan(1));
    Tensor tensor{std::string(statement.name), Role::input, type, as_shape(sizes)};
    tensor.size_parameters = transformed(sizes, [&](const Expr& size) { return parameter_with(size); });
    if (offers_) check_offer(evaluator_, pattern, tensor, (*offers_)[number]);
    define(statement, TensorName{add(std::move(tensor), statement)});
  }

  /// By the node itself, since another parameter may have an equal value.
  std::string parameter_with(const Expr& size) const {
    for (const auto& [name, global] : evaluator_.globals) {
      if (global.statement->keyword != "param" || !global.value) continue;
      const auto* list = std::get_if<Exprs>(&*global.value);
      const auto* scalar = std::get_if<Expr>(&*global.value);
      if ((scalar && *scalar == size) || (list && std::ranges::count(*list, size) > 0))
        return std::string(name);
    }
    return {};
  }

  Type type_of(const Syntax& syntax) {
    return located(syntax.at, [&] { return as_type(evaluator_.evaluate(syntax)); });
  }

  Tensor with_value(const Statement& statement, Role role, Type type) {
    std::vector<Evaluator::Range> ranges;
    const Expr value = evaluator_.evaluate_over(statement.items, statement.value, ranges);
    if (find_all(value, Op::reduce).size() > 1)
      throw Error("{} has more than one reduction; give each a stage of its own", statement.name);
    if (is_float(value->type) && !is_float(type) && !is_constant(value)) {
      throw SourceError(statement.value.at,
                        fmt::format("{0} is {1}, but its value is {2}; {1}(...) cuts it off", statement.name,
                                    name_of(type), name_of(value->type)));
    }
    Tensor tensor{
        .name = std::string(statement.name), .role = role, .type = type, .value = cast(value, type)};
    for (const auto& [axis, origin] : ranges) {
      tensor.axes.push_back(axis);
      tensor.origin.push_back(origin);
      tensor.shape.push_back(extent_of(axis));
    }
    check_reads(tensor);
    return tensor;
  }

  void computed(const Statement& statement) {
    Tensor tensor = with_value(statement, statement.keyword == "stage" ? Role::stage : Role::output,
                               type_of(statement.type));
    if (std::ranges::count(tensor.origin, 0) != std::ssize(tensor.origin))
      throw Error("the axes of {} must start at 0; only update takes a part of a tensor", statement.name);
    define(statement, TensorName{add(std::move(tensor), statement)});
  }

  int find_tensor(const Syntax& syntax, Role role) {
    const Value value = evaluator_.evaluate(syntax);
    const auto* named = std::get_if<TensorName>(&value);
    if (named && program_.tensors[named->id].role == role) return named->id;
    throw SourceError(syntax.at, role == Role::input ? "only an input can be overwritten, and only once"
                                                     : "only an output can take an input's memory");
  }

  /// From here on the input's name means the new value.
  void update(const Statement& statement) {
    const int input = find_tensor(statement.subject(), Role::input);
    const Shape whole = program_.tensors[input].shape;
    Tensor tensor = with_value(statement, Role::output, program_.tensors[input].type);
    if (tensor.shape.size() != whole.size())
      throw Error("{} has {} axes, and not {}", tensor.name, whole.size(), tensor.shape.size());
    for (std::size_t i = 0; i < whole.size(); ++i) {
      const std::int64_t end = tensor.origin[i] + tensor.shape[i];
      if (tensor.origin[i] < 0 || end > whole[i])
        throw Error("the range {}..{} is outside {}, which is {}", tensor.origin[i], end, tensor.name,
                    shape_text(whole));
    }
    tensor.shape = whole;
    const int output = add(std::move(tensor), statement);
    overwrite(input, output);
    evaluator_.globals[statement.name].value = TensorName{output};
  }

  void alias(const Statement& statement) {
    overwrite(find_tensor(statement.value, Role::input), find_tensor(statement.subject(), Role::output));
  }

  void overwrite(int input_id, int output_id) {
    const Tensor& input = program_.tensors[input_id];
    Tensor& output = program_.tensors[output_id];
    const auto refuse = [&](const std::string& why) {
      throw Error("{} cannot be written in place of {}: {}", output.name, input.name, why);
    };
    if (output.shape != input.shape)
      refuse(fmt::format("their shapes are {} and {}", shape_text(output.shape), shape_text(input.shape)));
    if (output.type != input.type)
      refuse(fmt::format("their types are {} and {}", name_of(output.type), name_of(input.type)));
    if (input.is_constant()) refuse("that is @constant");
    if (output.alias >= 0 || is_overwritten(program_.tensors, input_id))
      refuse("one of them already shares its memory");

    const Exprs own_place = output.place();
    for (const Expr& read : find_all(output.value, Op::load)) {
      if (read->id == input_id && !std::ranges::equal(read->operands, own_place, same))
        refuse("it reads other elements than the one that it writes; copy them to a stage first");
    }
    output.alias = input_id;
    for (const Tensor& later : std::span(program_.tensors).subspan(output_id + 1))
      check_reads(later, output_id + 1);
  }

  /// An input is gone once one of the first `earlier` tensors has taken its memory.
  void check_reads(const Tensor& reader, std::size_t earlier = SIZE_MAX) const {
    const auto writers = std::span(program_.tensors).first(std::min(earlier, program_.tensors.size()));
    for (const Expr& read : find_all(reader.value, Op::load)) {
      const auto writer = std::ranges::find(writers, read->id, &Tensor::alias);
      if (writer != writers.end()) {
        throw Error("{} reads {} after {} has been written in its place", reader.name,
                    program_.tensors[read->id].name, writer->name);
      }
    }
  }

  const Assignments& arguments_;
  const std::optional<std::vector<Offer>>& offers_;
  Program program_{"custom"};
  Evaluator evaluator_{program_};
};

}  // namespace

Program elaborate(const Source& source, const Source& common, const Assignments& arguments,
                  const std::optional<std::vector<Offer>>& offers) {
  const std::vector<Statement> functions = parse(common);
  const std::vector<Statement> statements = parse(source);
  const std::vector<std::string> known = parameter_names(source);
  for (const auto& [name, value] : arguments) {
    if (std::ranges::count(known, name) > 0) continue;
    throw UnknownName(name, known, "{} has no parameter {}; it has: {}", source.name, name,
                      known.empty() ? "none" : fmt::to_string(fmt::join(known, ", ")));
  }
  Elaborator elaborator(arguments, offers);
  for (const Statement& statement : functions) elaborator.run(statement);
  for (const Statement& statement : statements) elaborator.run(statement);
  return elaborator.finish(statements, {&source});
}

std::vector<std::string> parameter_names(const Source& source) {
  std::vector<std::string> names;
  for (const Statement& statement : parse(source)) {
    if (statement.keyword == "param") names.emplace_back(statement.name);
  }
  return names;
}

}  // namespace kprof::gen
