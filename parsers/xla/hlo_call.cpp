#include "parsers/xla/hlo_call.h"

#include <algorithm>
#include <array>
#include <exception>
#include <map>

#include "core/lists.h"
#include "parsers/xla/hlo_attributes.h"

namespace kprof::xla {
namespace {

constexpr int most_nested_fusions = 16;
constexpr std::size_t most_bytes_of_call = 16 << 20;

struct Unreadable : std::exception {};

/// How much an op says about a fusion that holds it. Arithmetic that is not listed has 1, and moving data 0.
std::ptrdiff_t weight_of(std::string_view op, bool is_custom_call) {
  constexpr auto moves = std::to_array<std::string_view>(
      {"parameter", "constant", "iota", "tuple", "get-tuple-element", "bitcast", "bitcast-convert", "convert",
       "reshape", "transpose", "reverse", "broadcast", "copy", "slice", "dynamic-slice", "pad",
       "concatenate"});
  constexpr auto rising = std::to_array<std::string_view>(
      {"dynamic-update-slice", "gather", "sort", "reduce", "reduce-window", "select-and-scatter", "scatter",
       "all-gather", "all-reduce", "all-to-all", "collective-broadcast", "collective-permute",
       "reduce-scatter", "ragged-all-to-all", "ragged-dot", "scaled-dot", "dot", "convolution"});
  const auto* const listed = std::ranges::find(rising, op);
  if (listed != rising.end() || is_custom_call) return 2 + (listed - rising.begin());
  return std::ranges::count(moves, op) > 0 ? 0 : 1;
}

/// Lists an instruction's operands, and then the instruction, or all that it has fused.
class Lister {
 public:
  Lister(const HloModule& module, std::size_t& budget) : module_(module), budget_(budget) {}

  HloCall run(const Instruction& ran) && {
    charge(ran.fields);
    std::map<std::size_t, std::int64_t> listed;  // an operand may come twice
    const IntegerList operands =
        transformed(ran.fields.integers(instruction::operand_ids), [&](std::int64_t id) {
          const std::size_t place = place_in(*ran.computation, id);
          return cached(listed, place, [&] { return add_parameter(ran.computation->instructions[place]); });
        });
    const std::int64_t root = add(ran.fields, operands, most_nested_fusions);
    if (root != count_ - 1) add_node("bitcast", ran.fields, {root});

    HloCall call{std::string(main_op_), std::move(arguments_), ran.fields.child(instruction::metadata)};
    if (ran.fields.text(instruction::opcode) == "fusion") {
      if (main_weight_ <= 1) call.op = main_weight_ == 1 ? "elementwise" : "copy";
      call.op += "_fusion";
    }
    // A fusion has the metadata of its last instruction, which may only be an epilogue's.
    const bool is_product = main_weight_ >= weight_of("dot", false);
    if (has_name(main_metadata_) && (is_product || !has_name(call.metadata))) call.metadata = main_metadata_;
    if (!has_name(call.metadata)) call.metadata = last_metadata_;
    return call;
  }

 private:
  static bool has_name(Message metadata) { return !metadata.text(op_metadata::op_name).empty(); }

  static std::size_t place_in(const Computation& computation, std::int64_t id) {
    const std::optional<std::size_t> place = computation.place_of(id);
    if (!place) throw Unreadable();
    return *place;
  }

  /// A constant's value and a custom call's code are passed over at no cost.
  void charge(Message fields) {
    const std::size_t bytes = fields.bytes().size() - fields.text(instruction::literal).size() -
                              fields.text(instruction::backend_config).size();
    spent_ += bytes;
    budget_ -= std::min(bytes, budget_);
    if (budget_ == 0 || spent_ > most_bytes_of_call) throw Unreadable();
  }

  std::int64_t add_parameter(Message operand) {
    charge(operand);
    return add_node("parameter", operand, {});
  }

  std::int64_t add_node(std::string_view op, Message fields, const IntegerList& operands) {
    add_results(op, fields.child(instruction::shape), arguments_);
    if (!operands.empty()) arguments_.items.push_back({operands, "operands"});
    return count_++;
  }

  /// Returns the number of the listed instruction that has its result.
  std::int64_t add(Message fields, const IntegerList& operands, int depth_left) {
    const std::string_view opcode = fields.text(instruction::opcode);
    if (opcode == "fusion" || opcode == "async-start") {
      const Computation* body = module_.called_by(fields);
      if (!body || depth_left == 0) throw Unreadable();
      return add_body(*body, operands, depth_left - 1);
    }
    const bool is_custom_call = opcode == "custom-call";
    const std::string_view op = is_custom_call ? fields.text(instruction::custom_call_target) : opcode;
    const Message metadata = fields.child(instruction::metadata);
    if (has_name(metadata)) last_metadata_ = metadata;
    if (const std::ptrdiff_t weight = weight_of(op, is_custom_call); weight >= main_weight_)
      std::tie(main_op_, main_weight_, main_metadata_) = std::tuple(op, weight, metadata);
    const std::int64_t number = add_node(op, fields, operands);
    add_attributes(op, fields, module_, arguments_);
    return number;
  }

  std::int64_t add_body(const Computation& body, const IntegerList& parameters, int depth_left) {
    IntegerList numbers;  // by place in the body
    const auto item = [](const IntegerList& list, std::uint64_t place) {
      if (place >= list.size()) throw Unreadable();
      return list[place];
    };
    const auto number_of = [&](std::int64_t id) { return item(numbers, place_in(body, id)); };
    for (const Message fields : body.instructions) {
      charge(fields);
      numbers.push_back(
          fields.text(instruction::opcode) == "parameter"
              ? item(parameters, fields.integer(instruction::parameter_number))
              : add(fields, transformed(fields.integers(instruction::operand_ids), number_of), depth_left));
    }
    return number_of(body.root_id);
  }

  const HloModule& module_;
  std::size_t& budget_;
  std::size_t spent_ = 0;
  Arguments arguments_;
  std::int64_t count_ = 0;
  std::string_view main_op_;
  std::ptrdiff_t main_weight_ = 0;
  Message main_metadata_;
  Message last_metadata_;
};

}  // namespace

std::optional<HloCall> call_of(const Instruction& ran, const HloModule& module, std::size_t& budget) try {
  return budget == 0 ? std::nullopt : std::optional(Lister(module, budget).run(ran));
} catch (const Unreadable&) {
  return std::nullopt;
}

}  // namespace kprof::xla
