#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "parsers/xla/message.h"

namespace kprof::xla {

// The numbers of fields in XLA's hlo.proto and xla_data.proto.
// clang-format off
namespace instruction {
constexpr int name = 1, opcode = 2, shape = 3, metadata = 7, literal = 8, parameter_number = 9, window = 15,
              convolution_dimension_numbers = 16, custom_call_target = 28, dot_dimension_numbers = 30,
              id = 35, operand_ids = 36, called_computation_ids = 38, backend_config = 43,
              replica_groups = 49, feature_group_count = 50, batch_group_count = 58,
              collective_device_list = 87, iota_collective_device_list = 92,
              mesh_axes_replica_group_list = 93, backend_config_payload = 99;
}
namespace op_metadata {
constexpr int op_name = 2, source_file = 3, source_line = 4, deduplicated_name = 12, stack_frame_id = 15;
}
// clang-format on

/// Instructions of a program: its entry, the body of a loop, or all that a fusion does.
struct Computation {
  std::vector<Message> instructions;                            ///< Operands come before their users.
  std::vector<std::pair<std::uint32_t, std::uint32_t>> places;  ///< Each one's id and place, by id.
  std::int64_t root_id = 0;

  std::optional<std::size_t> place_of(std::int64_t id) const;
};

struct Instruction {
  Message fields;
  const Computation* computation = nullptr;
};

/// An index of one compiled program. It borrows the bytes of its HloProto.
class HloModule {
 public:
  explicit HloModule(std::string_view proto);

  bool is_whole() const { return is_whole_; }

  std::optional<Instruction> instruction_named(std::string_view name) const;
  /// The fusion that XLA named this kernel after.
  std::optional<Instruction> fusion_of_kernel(std::string_view kernel) const;
  /// Do equal fusions run the kernel of this one too?
  bool lends_its_kernel(const Instruction& fusion) const;

  /// The first that an instruction calls. Null if there is none.
  const Computation* called_by(Message caller) const;
  /// JSON, or whatever a custom call puts there.
  std::string_view backend_config(Message fields) const;
  /// "file:line" of the innermost frame that is not in an installed package, or else of the innermost.
  std::string source_of(Message metadata) const;

 private:
  void index(Message message);

  std::map<std::int64_t, Computation> computations_;
  std::vector<std::pair<std::string_view, Instruction>> by_name_;
  std::map<std::string, Instruction, std::less<>> by_kernel_;
  std::vector<std::string_view> lenders_;
  std::vector<Message> payloads_, file_names_, locations_, frames_;
  bool is_whole_ = true;
};

}  // namespace kprof::xla
