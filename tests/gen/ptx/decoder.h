#pragma once

#include <functional>
#include <initializer_list>

#include "tests/gen/ptx/machine.h"
#include "tests/gen/ptx/numbers.h"

namespace kprof::ptx {

/// What an instruction does to a warp's active lanes.
struct Step {
  std::function<void(Warp&)> act;
  std::function<bool(Warp&)> until;  ///< After `act`, the lanes wait until this holds.
  bool is_aligned = false;           ///< Before `act`, the whole warp must get here.
  std::optional<Register> members;   ///< Or the lanes in this mask.
  std::optional<std::size_t> jump;   ///< To an instruction. The end of the list ends a thread.
};

/// Hands out an instruction's modifiers by name, and its operands in order. It throws Error if one is
/// missing.
class Decoder {
 public:
  using Words = std::initializer_list<std::string_view>;

  Decoder(const Entry& entry, const Instruction& instruction);

  bool accept(std::string_view modifier);
  void expect(Words modifiers);
  /// The position in `choices` of the one that it has.
  std::optional<std::size_t> accept_one_of(Words choices);
  std::size_t one_of(Words choices);
  /// What follows `prefix` in a modifier.
  std::string_view suffix_of(std::string_view prefix);
  Type type();
  Space space();

  bool has_operand() const { return next_ < instruction_.operands.size(); }
  bool is_at(Operand::Kind kind) const { return has_operand() && instruction_.operands[next_].kind == kind; }
  const Operand& operand(Operand::Kind kind);
  Register value() { return operand(Operand::Kind::value).registers[0]; }
  std::int64_t constant();
  /// A single value needs no braces.
  std::vector<Register> vector(std::size_t count);
  Address address(Space space, std::size_t coordinates = 0);

  /// Throws Error if anything was not taken.
  void finish() const;

 private:
  const Entry& entry_;
  const Instruction& instruction_;
  std::vector<std::string_view> modifiers_;
  std::size_t next_ = 0;
};

/// For instructions whose names start with `opcode`. Its Decoder has the rest.
struct Rule {
  std::string_view opcode;
  Step (*decode)(Decoder&);
};

std::span<const Rule> integer_rules();  ///< Only for instructions that end in an integer type.
std::span<const Rule> float_rules();    ///< Only for those that end in a float type.
std::span<const Rule> conversion_rules();
std::span<const Rule> comparison_rules();
std::span<const Rule> movement_rules();
std::span<const Rule> synchronisation_rules();
std::span<const Rule> copy_rules();
std::span<const Rule> matrix_rules();

/// A step for each instruction. Throws Error at an opcode, a modifier or an operand that no rule takes.
std::vector<Step> decode(const Entry& entry);

/// An instruction's sources in one lane. Those that it lacks are 0.
struct Sources {
  Bits a, b, c, d;
};

/// Takes a result and a source for each of `sources`, and fits them to their types.
Step lanewise(Decoder& decoder, Type result, std::vector<Type> sources, std::function<Bits(Sources)> compute);

}  // namespace kprof::ptx
