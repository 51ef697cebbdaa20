#include "record/cupti/activity_reader.h"

#include <cstdlib>

#include "core/transfer_name.h"

// Each release of CUPTI adds fields at the end of its records. So they are read as the structs of CUPTI 12,
// and only CUPTI itself steps from one to the next.

namespace kprof::record {
namespace {

using recording::LaunchKind;

template <typename Record>
const Record& as(const CUpti_Activity& record) {
  return reinterpret_cast<const Record&>(record);
}

/// A guard against a future layout, in which the name might be no pointer.
bool is_plausible(const CUpti_ActivityKernel9& kernel) {
  const auto is_block_size = [](std::int32_t size) { return size >= 0 && size <= 1024; };
  return is_block_size(kernel.blockX) && is_block_size(kernel.blockY) && is_block_size(kernel.blockZ) &&
         kernel.registersPerThread <= 1024 && kernel.deviceId <= 1024;
}

}  // namespace

void ActivityReader::read(std::span<std::uint8_t> buffer) {
  CUpti_Activity* record = nullptr;
  CUptiResult result = CUPTI_ERROR_MAX_LIMIT_REACHED;
  while (!buffer.empty() &&
         (result = cupti_.next_record(buffer.data(), buffer.size(), &record)) == CUPTI_SUCCESS)
    read_record(*record);
  // A forced flush can end in a record that was never filled in, which CUPTI calls an invalid kind.
  if (result != CUPTI_ERROR_MAX_LIMIT_REACHED && result != CUPTI_ERROR_INVALID_KIND)
    session_.add_problem(recording::problem::cupti_error, 1, cupti_.describe(result));
}

void ActivityReader::read_record(const CUpti_Activity& record) {
  switch (record.kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: read_kernel(as<CUpti_ActivityKernel9>(record)); break;
    case CUPTI_ACTIVITY_KIND_MEMCPY: read_copy(as<CUpti_ActivityMemcpy5>(record)); break;
    case CUPTI_ACTIVITY_KIND_MEMCPY2: read_copy(as<CUpti_ActivityMemcpyPtoP4>(record)); break;
    case CUPTI_ACTIVITY_KIND_MEMSET: read_memset(as<CUpti_ActivityMemset4>(record)); break;
    case CUPTI_ACTIVITY_KIND_DEVICE: read_device(as<CUpti_ActivityDevice5>(record)); break;
    default: break;
  }
}

void ActivityReader::read_memset(const CUpti_ActivityMemset4& memset) {
  add(memset, {.kind = LaunchKind::memset, .bytes = static_cast<std::int64_t>(memset.bytes)},
      {"Memset (Device)"});
}

void ActivityReader::read_kernel(const CUpti_ActivityKernel9& kernel) {
  if (!is_plausible(kernel)) {
    session_.add_problem(recording::problem::cupti_error, 1, "a kernel record makes no sense");
    return;
  }
  const std::string_view name = kernel.name ? kernel.name : "";
  add(kernel,
      {.kind = LaunchKind::kernel,
       .grid = {kernel.gridX, kernel.gridY, kernel.gridZ},
       .block = {kernel.blockX, kernel.blockY, kernel.blockZ},
       .registers = kernel.registersPerThread,
       .bytes = std::int64_t{kernel.staticSharedMemory} + kernel.dynamicSharedMemory},
      {name, ledger_.matrix_instruction(name)});
}

template <typename Copy>
void ActivityReader::read_copy(const Copy& copy) {
  constexpr int pageable = CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
  add(copy, {.kind = LaunchKind::memcpy, .bytes = static_cast<std::int64_t>(copy.bytes)},
      {memcpy_name(copy.copyKind, copy.srcKind - pageable, copy.dstKind - pageable)});
}

template <typename Record>
void ActivityReader::add(const Record& record, event::Activity launch, Strings strings) {
  const auto on_our_clock = [&](std::uint64_t time) {
    return time == 0 ? 0 : static_cast<Nanoseconds>(time + clock_offset_);
  };
  launch.start = on_our_clock(record.start);
  launch.end = on_our_clock(record.end);
  launch.graph_node = record.graphNodeId;
  launch.graph = record.graphId;
  launch.device = record.deviceId;
  launch.stream = record.streamId;
  if (ledger_.receive(launch, record.correlationId)) session_.add(launch, strings);
}

void ActivityReader::read_device(const CUpti_ActivityDevice5& device) {
  session_.add_device(
      {.id = device.id,
       .major = device.computeCapabilityMajor,
       .minor = device.computeCapabilityMinor,
       .multiprocessors = device.numMultiprocessors,
       .clock_hz = std::int64_t{device.coreClockRate} * 1000,
       .memory_bytes = static_cast<std::int64_t>(device.globalMemorySize),
       .memory_bytes_per_s = static_cast<std::int64_t>(device.globalMemoryBandwidth * 1000),
       .warp_size = device.numThreadsPerWarp,
       .max_threads = std::int64_t{device.maxWarpsPerMultiprocessor} * device.numThreadsPerWarp,
       .max_blocks = device.maxBlocksPerMultiprocessor,
       .registers = device.maxRegistersPerMultiprocessor,
       .shared_bytes = device.maxSharedMemoryPerMultiprocessor},
      device.name ? device.name : "");
}

void ActivityReader::compare_clocks() {
  constexpr Nanoseconds tolerance = 1'000'000;
  std::uint64_t theirs = 0;
  const Nanoseconds before = now();
  if (cupti_.get_timestamp(&theirs) != CUPTI_SUCCESS || now() - before > tolerance) return;
  const Nanoseconds offset = before - static_cast<Nanoseconds>(theirs);
  // Following every wobble would make kernels overlap that did not.
  if (std::abs(offset - clock_offset_) > tolerance) clock_offset_ = offset;
}

}  // namespace kprof::record
