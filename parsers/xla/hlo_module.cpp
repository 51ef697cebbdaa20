#include "parsers/xla/hlo_module.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"

namespace kprof::xla {
namespace {

// clang-format off
namespace hlo_proto { constexpr int module = 1; }
namespace hlo_module { constexpr int computations = 3, stack_frame_index = 17, payloads = 22; }
namespace computation { constexpr int instructions = 2, id = 5, root_id = 6; }
namespace frame_index { constexpr int file_names = 1, file_locations = 3, stack_frames = 4; }
namespace location { constexpr int file_name_id = 1, line = 3; }
namespace frame { constexpr int file_location_id = 1, parent_frame_id = 2; }
namespace payload { constexpr int value = 1, id = 2; }
// clang-format on

/// Newer versions put the computation's id in the upper half of some of an instruction's ids.
std::uint32_t local_id(std::int64_t id) { return static_cast<std::uint32_t>(id); }

std::vector<Message> children_of(Message parent, int number) {
  std::vector<Message> children;
  parent.each_child(number, [&](Message child) { children.push_back(child); });
  return children;
}

Message item_at(const std::vector<Message>& items, std::uint64_t place) {
  return place < items.size() ? items[place] : Message();
}

/// The index of frames counts from 1, and holds only a few numbers or a path in each item.
Message numbered(const std::vector<Message>& items, std::uint64_t id) {
  constexpr std::size_t most_bytes = 4096;
  const Message item = item_at(items, id - 1);
  return item.bytes().size() <= most_bytes ? item : Message();
}

std::string kernel_named_after(std::string_view fusion) {
  std::string kernel(fusion);
  std::ranges::replace_if(kernel, [](char c) { return c == '.' || c == '-'; }, '_');
  return kernel;
}

}  // namespace

std::optional<std::size_t> Computation::place_of(std::int64_t id) const {
  const auto found = std::ranges::lower_bound(places, std::pair(local_id(id), 0U));
  return found != places.end() && found->first == local_id(id) ? std::optional(found->second) : std::nullopt;
}

HloModule::HloModule(std::string_view proto) {
  const Message module = Message(proto).child(hlo_proto::module);
  const bool is_read = module.each_child(hlo_module::computations, [&](Message each) { index(each); });
  is_whole_ &= is_read;
  std::ranges::stable_sort(by_name_, {}, [](const auto& entry) { return entry.first; });
  std::ranges::sort(lenders_);
  payloads_ = children_of(module, hlo_module::payloads);
  const Message frames = module.child(hlo_module::stack_frame_index);
  file_names_ = children_of(frames, frame_index::file_names);
  locations_ = children_of(frames, frame_index::file_locations);
  frames_ = children_of(frames, frame_index::stack_frames);
}

void HloModule::index(Message message) {
  const auto [entry, is_new] = computations_.try_emplace(message.integer(computation::id));
  Computation& body = entry->second;
  is_whole_ &= is_new;
  if (!is_new) return;
  body.root_id = message.integer(computation::root_id);
  const bool is_read = message.each_child(computation::instructions, [&](Message fields) {
    std::string_view name;
    std::string_view opcode;
    std::int64_t id = 0;
    const bool is_sound = fields.each_field([&](const Message::Field& field) {
      if (field.number == instruction::name) name = field.bytes;
      if (field.number == instruction::opcode) opcode = field.bytes;
      if (field.number == instruction::id) id = field.integer;
    });
    if (!is_sound || opcode.empty()) {
      is_whole_ = false;
      return;
    }
    body.places.emplace_back(local_id(id), body.instructions.size());
    body.instructions.push_back(fields);
    by_name_.emplace_back(name, Instruction{fields, &body});
    if (opcode != "fusion") return;
    by_kernel_.emplace(kernel_named_after(name), Instruction{fields, &body});
    const std::string_view lender = fields.child(instruction::metadata).text(op_metadata::deduplicated_name);
    if (!lender.empty() && lender != name) lenders_.push_back(lender);
  });
  is_whole_ &= is_read;
  std::ranges::sort(body.places);
}

std::optional<Instruction> HloModule::instruction_named(std::string_view name) const {
  const auto found =
      std::ranges::lower_bound(by_name_, name, {}, [](const auto& entry) { return entry.first; });
  return found != by_name_.end() && found->first == name ? std::optional(found->second) : std::nullopt;
}

std::optional<Instruction> HloModule::fusion_of_kernel(std::string_view kernel) const {
  const auto found = by_kernel_.find(kernel);
  return found == by_kernel_.end() ? std::nullopt : std::optional(found->second);
}

bool HloModule::lends_its_kernel(const Instruction& fusion) const {
  return std::ranges::binary_search(lenders_, fusion.fields.text(instruction::name));
}

const Computation* HloModule::called_by(Message caller) const {
  const std::vector<std::int64_t> ids = caller.integers(instruction::called_computation_ids);
  const auto found = ids.empty() ? computations_.end() : computations_.find(ids.front());
  return found == computations_.end() ? nullptr : &found->second;
}

std::string_view HloModule::backend_config(Message fields) const {
  const Message shared = fields.child(instruction::backend_config_payload);
  if (shared.bytes().empty()) return fields.text(instruction::backend_config);
  const std::string_view own = shared.text(payload::value);
  return own.empty() ? item_at(payloads_, shared.integer(payload::id)).bytes() : own;
}

std::string HloModule::source_of(Message metadata) const {
  constexpr int most_frames = 100;
  const auto is_installed = [](std::string_view path) { return contains(path, "-packages/"); };
  std::string_view file = metadata.text(op_metadata::source_file);
  std::int64_t line = metadata.integer(op_metadata::source_line);
  Message at = numbered(frames_, metadata.integer(op_metadata::stack_frame_id));
  for (int depth = 0; depth < most_frames && !at.bytes().empty() && (file.empty() || is_installed(file));
       ++depth) {
    const Message place = numbered(locations_, at.integer(frame::file_location_id));
    const std::string_view path = numbered(file_names_, place.integer(location::file_name_id)).bytes();
    if (file.empty() || (!path.empty() && !is_installed(path))) {
      file = path;
      line = place.integer(location::line);
    }
    at = numbered(frames_, at.integer(frame::parent_frame_id));
  }
  return file.empty() ? "" : fmt::format("{}:{}", file, line);
}

}  // namespace kprof::xla
