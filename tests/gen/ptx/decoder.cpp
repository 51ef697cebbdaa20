#include "tests/gen/ptx/decoder.h"

#include <algorithm>

#include "core/error.h"
#include "core/text.h"

namespace kprof::ptx {
namespace {

/// The one with the longest opcode, so that "cp.async.bulk.tensor" wins over "cp.async".
const Rule& rule_for(const std::string& name) {
  const std::optional<Type> type = find_type(split(name, '.').back());
  const auto arithmetic = type && type->is_float() ? float_rules() : integer_rules();
  const Rule* best = nullptr;
  for (const auto rules : {arithmetic, conversion_rules(), comparison_rules(), movement_rules(),
                           synchronisation_rules(), copy_rules(), matrix_rules()}) {
    for (const Rule& rule : rules) {
      std::string_view rest = name;
      const bool matches = consume_prefix(rest, rule.opcode) && (rest.empty() || rest.starts_with('.'));
      if (matches && (!best || rule.opcode.size() > best->opcode.size())) best = &rule;
    }
  }
  if (!best) throw Error("unknown instruction");
  return *best;
}

}  // namespace

Decoder::Decoder(const Entry& entry, const Instruction& instruction)
    : entry_(entry), instruction_(instruction), modifiers_(split(instruction.name, '.')) {}

bool Decoder::accept(std::string_view modifier) {
  const auto found = std::ranges::find(modifiers_, modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

void Decoder::expect(Words modifiers) {
  for (const std::string_view modifier : modifiers) one_of({modifier});
}

std::optional<std::size_t> Decoder::accept_one_of(Words choices) {
  for (std::size_t i = 0; i < choices.size(); ++i) {
    if (accept(choices.begin()[i])) return i;
  }
  return std::nullopt;
}

std::size_t Decoder::one_of(Words choices) {
  if (const std::optional<std::size_t> choice = accept_one_of(choices)) return *choice;
  throw Error("expected a modifier such as .{}", *choices.begin());
}

std::string_view Decoder::suffix_of(std::string_view prefix) {
  for (const std::string_view modifier : modifiers_) {
    if (modifier.starts_with(prefix) && accept(modifier)) return modifier.substr(prefix.size());
  }
  throw Error("expected a modifier that starts with .{}", prefix);
}

Type Decoder::type() {
  for (const std::string_view modifier : modifiers_) {
    if (find_type(modifier) && accept(modifier)) return type_named(modifier);
  }
  throw Error("expected a known type");
}

Space Decoder::space() {
  constexpr std::array spaces{Space::global, Space::param,  Space::local,
                              Space::shared, Space::shared, Space::shared_cluster};
  const auto choice = accept_one_of({"global", "param", "local", "shared", "shared::cta", "shared::cluster"});
  return choice ? spaces[*choice] : Space::generic;
}

const Operand& Decoder::operand(Operand::Kind kind) {
  if (!is_at(kind)) throw Error("operand {} is missing, or of an unknown form", next_ + 1);
  return instruction_.operands[next_++];
}

std::int64_t Decoder::constant() {
  const Preset& preset = entry_.registers[value()];
  if (preset.base != Preset::Base::zero) throw Error("operand {} must be a constant", next_);
  return static_cast<std::int64_t>(preset.offset);
}

std::vector<Register> Decoder::vector(std::size_t count) {
  const Operand& taken = operand(is_at(Operand::Kind::value) ? Operand::Kind::value : Operand::Kind::vector);
  if (taken.registers.size() != count) throw Error("operand {} must have {} elements", next_, count);
  return taken.registers;
}

Address Decoder::address(Space space, std::size_t coordinates) {
  const auto& [kind, registers, offset] = operand(Operand::Kind::address);
  if (registers.size() != 1 + coordinates)
    throw Error("operand {} must have {} coordinates", next_, coordinates);
  return {space, registers[0], offset, {registers.begin() + 1, registers.end()}};
}

void Decoder::finish() const {
  if (!modifiers_.empty()) throw Error("unknown modifier .{}", modifiers_.front());
  if (has_operand()) throw Error("unknown operand {}", next_ + 1);
}

std::vector<Step> decode(const Entry& entry) {
  std::vector<Step> steps;
  for (const Instruction& instruction : entry.instructions) {
    try {
      const Rule& rule = rule_for(instruction.name);
      Decoder decoder(entry, instruction);
      for (const std::string_view word : split(rule.opcode, '.')) decoder.accept(word);
      steps.push_back(rule.decode(decoder));
      decoder.finish();
    } catch (const Error& error) {
      throw Error("line {}, {}: {}", instruction.line, instruction.name, error.what());
    }
  }
  return steps;
}

Step lanewise(Decoder& decoder, Type result, std::vector<Type> sources,
              std::function<Bits(Sources)> compute) {
  const Register target = decoder.value();
  std::array<Register, 4> from{};
  for (std::size_t i = 0; i < sources.size(); ++i) from.at(i) = decoder.value();
  return {[=, sources = std::move(sources), compute = std::move(compute)](Warp& warp) {
    warp.for_each_lane([&](int lane) {
      const auto read = [&](std::size_t i) {
        return i < sources.size() ? sources[i].fit(warp(from[i], lane)) : 0;
      };
      warp(target, lane) = result.fit(compute({read(0), read(1), read(2), read(3)}));
    });
  }};
}

}  // namespace kprof::ptx
