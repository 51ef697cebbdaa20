#include "core/text.h"
#include "gen/lower/lower.h"
#include "gen/ops/library.h"
#include "tests/fuzz/targets.h"

namespace kprof::fuzz {
namespace {

gen::Assignments arguments_for(const gen::Source& source) {
  std::string_view first_line = std::string_view(source.text).substr(0, source.text.find('\n'));
  gen::Assignments arguments = gen::parse_assignments(consume_prefix(first_line, "#!") ? first_line : "");
  for (const gen::Statement& statement : parse(source)) {
    if (statement.keyword == "param" && !statement.value) arguments.emplace_back(statement.name, "16");
  }
  return arguments;
}

}  // namespace

void op(std::string_view text) {
  const gen::Source source{"fuzz.op", std::string(text)};
  const gen::Program program = instantiate(source, arguments_for(source));
  to_text(program);
  for (const bool keep_stages : {false, true}) to_text(lower(program, keep_stages));

  std::vector<gen::Offer> offers;
  for (const int id : program.ids_of(gen::Role::input)) {
    const gen::Tensor& input = program.tensors[id];
    offers.push_back({input.name, input.shape, parse_dtype(name_of(input.type))});
  }
  try {
    instantiate(source, {}, offers);
  } catch (const Error&) {
    return;  // not every parameter follows from the data
  }
}

}  // namespace kprof::fuzz
