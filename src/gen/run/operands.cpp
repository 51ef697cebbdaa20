#include "gen/run/operands.h"

#include <algorithm>
#include <cstring>

#include "core/error.h"
#include "core/lists.h"
#include "gen/ir/linear.h"
#include "gen/reference/verify.h"
#include "gen/run/host_device.h"

namespace kprof::gen {
namespace {

constexpr std::int64_t band_bytes = 1280;  // also keeps equal tensors out of each other's cache sets

std::vector<int> tensors_with_memory(const Program& program) {
  std::vector<int> ids = program.ids_of(Role::input);
  for (const int id : program.ids_of(Role::output)) {
    if (program.tensors[id].alias < 0) ids.push_back(id);
  }
  return ids;
}

std::int64_t with_band(std::int64_t bytes) { return round_up(bytes, 256) + band_bytes; }

/// It reads in pieces that stay in the host's cache.
bool holds(Device& device, const std::byte* start, std::span<const std::byte> wanted) {
  std::vector<std::byte> piece(std::min<std::size_t>(wanted.size(), 4 << 20));
  for (std::size_t at = 0; at < wanted.size(); at += piece.size()) {
    piece.resize(std::min(piece.size(), wanted.size() - at));
    device.copy(piece.data(), start + at, std::ssize(piece));
    if (std::memcmp(piece.data(), &wanted[at], piece.size()) != 0) return false;
  }
  return true;
}

}  // namespace

Operands::Operands(Device& device, const Program& program)
    : device_(device), program_(program), tensors_(tensors_with_memory(program)) {
  std::vector<std::int64_t> offsets{band_bytes};
  for (const int id : tensors_) offsets.push_back(offsets.back() + with_band(program.tensors[id].bytes()));
  bytes_ = offsets.back() + std::int64_t{sizeof(std::int64_t)};
  memory_ = device.allocate(bytes_);
  if (program.guards.empty()) offsets.pop_back();
  for (const std::int64_t offset : offsets) arguments_.push_back(memory_.get() + offset);
}

void Operands::reset(std::span<const Array> inputs) {
  device_.fill(memory_.get(), unwritten, bytes_);
  for (std::size_t i = 0; i < inputs.size(); ++i)
    device_.copy(arguments_[i], inputs[i].bytes.data(), std::ssize(inputs[i].bytes));
  if (!program_.guards.empty()) device_.fill(arguments_.back(), std::byte{0}, sizeof(std::int64_t));
}

void* Operands::address_of(int tensor) const {
  const int alias = program_.tensors[tensor].alias;
  return arguments_[std::ranges::find(tensors_, alias < 0 ? tensor : alias) - tensors_.begin()];
}

std::vector<Array> Operands::outputs() const {
  std::vector<Array> arrays = blank_outputs(program_);
  read_outputs(arrays);
  return arrays;
}

void Operands::read_outputs(std::span<Array> arrays) const {
  std::int64_t fault = 0;
  if (!program_.guards.empty()) device_.copy(&fault, arguments_.back(), sizeof fault);
  if (fault != 0) throw Error("{}", program_.guards.at((fault >> 32) - 1).failure(wrap_to(Type::i32, fault)));

  auto array = arrays.begin();
  for (const int id : program_.ids_of(Role::output)) {
    device_.copy(array->bytes.data(), address_of(id), std::ssize(array->bytes));
    ++array;
  }
}

std::string Operands::damage(std::span<const Array> inputs) const {
  const std::vector band(band_bytes, unwritten);
  for (std::size_t i = 0; i < tensors_.size(); ++i) {
    const Tensor& tensor = program_.tensors[tensors_[i]];
    const auto* start = static_cast<const std::byte*>(arguments_[i]);
    if (!holds(device_, start - band_bytes, band) || !holds(device_, start + tensor.bytes(), band))
      return fmt::format("memory beside {} was overwritten", tensor.name);
    const bool is_read_only = i < inputs.size() && !is_overwritten(program_.tensors, tensors_[i]);
    if (is_read_only && !holds(device_, start, std::span(inputs[i].bytes).first(tensor.bytes())))
      return fmt::format("the input {} was changed", tensor.name);
  }
  return {};
}

std::vector<Array> blank_outputs(const Program& program) {
  return transformed(program.ids_of(Role::output),
                     [&](int id) { return Array(program.tensors[id].type, program.tensors[id].shape); });
}

std::int64_t operand_bytes(const Program& program) {
  std::int64_t bytes = 0;
  for (const int id : tensors_with_memory(program)) bytes += program.tensors[id].bytes();
  return bytes;
}

void check_memory(double needed, std::int64_t free, std::string_view where) {
  if (needed > static_cast<double>(free))
    throw Error("it needs {:.1f} GB, and {} has {:.1f} GB free", needed / 1e9, where,
                static_cast<double>(free) / 1e9);
}

std::vector<Array> evaluate(Device& device, const Kernel& kernel, std::span<const Array> inputs) {
  const DeviceFacts facts = device.facts();
  const auto bytes = static_cast<double>(operand_bytes(kernel.program));
  check_memory(bytes + static_cast<double>(kernel.workspace_bytes()), facts.free_bytes, facts.name);
  check_memory(2 * bytes, free_host_bytes(), "this machine");
  const Runner runner = device.load(kernel);
  Operands operands(device, kernel.program);
  operands.reset(inputs);
  const Work work = runner(operands.arguments());
  work();
  if (const std::string damage = operands.damage(inputs); !damage.empty()) throw std::logic_error(damage);
  return operands.outputs();
}

}  // namespace kprof::gen
