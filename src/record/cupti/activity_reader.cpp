#include "record/cupti/activity_reader.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "core/transfer_name.h"

// Each release of CUPTI adds fields at the end of its records. So they are read as the structs of CUPTI 12,
// and only CUPTI itself steps from one to the next.

namespace kprof::record {
namespace {

using recording::LaunchKind;

constexpr int command_buffer_full = 6 << 16;
constexpr std::uint32_t cupti_12_2 = 20;
constexpr std::uint32_t cupti_12_4 = 22;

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

/// Empty for what CUPTI itself costs. The numbers are those of CUpti_ActivityOverheadKind, to which releases
/// add.
std::string_view name_of_overhead(int kind) {
  switch (kind) {
    case 1: return "compiler";
    case 4 << 16: return "module_loading";
    case 5 << 16: return "function_loading";
    case command_buffer_full: return "queue_full";
    default: return {};
  }
}

}  // namespace

ActivityReader::Contents ActivityReader::read(std::span<std::uint8_t> buffer) {
  Contents contents;
  CUpti_Activity* record = nullptr;
  CUptiResult result = CUPTI_ERROR_MAX_LIMIT_REACHED;
  while (!buffer.empty() &&
         (result = cupti_.next_record(buffer.data(), buffer.size(), &record)) == CUPTI_SUCCESS)
    read_record(*record, contents);
  // A forced flush can end in a record that was never filled in, which CUPTI calls an invalid kind.
  if (result != CUPTI_ERROR_MAX_LIMIT_REACHED && (result != CUPTI_ERROR_INVALID_KIND || !expects_unfinished_))
    session_.add_problem(recording::problem::cupti_error, 1, cupti_.describe(result));
  return contents;
}

void ActivityReader::read_record(const CUpti_Activity& record, Contents& contents) {
  ++contents.records;
  switch (record.kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      read_kernel(as<CUpti_ActivityKernel9>(record), contents);
      break;
    case CUPTI_ACTIVITY_KIND_MEMCPY: read_copy(as<CUpti_ActivityMemcpy5>(record), contents); break;
    case CUPTI_ACTIVITY_KIND_MEMCPY2: read_copy(as<CUpti_ActivityMemcpyPtoP4>(record), contents); break;
    case CUPTI_ACTIVITY_KIND_MEMSET: {
      const auto& memset = as<CUpti_ActivityMemset4>(record);
      add(memset, {.kind = LaunchKind::memset, .bytes = static_cast<std::int64_t>(memset.bytes)},
          {"Memset (Device)"}, contents);
      break;
    }
    case CUPTI_ACTIVITY_KIND_DEVICE: read_device(as<CUpti_ActivityDevice5>(record)); break;
    case CUPTI_ACTIVITY_KIND_OVERHEAD: read_overhead(record); break;
    case CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API: read_internal_launch(as<CUpti_ActivityAPI>(record)); break;
    default: break;
  }
}

void ActivityReader::read_kernel(const CUpti_ActivityKernel9& kernel, Contents& contents) {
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
      {name, code_.matrix_instruction(name)}, contents);
}

template <typename Copy>
void ActivityReader::read_copy(const Copy& copy, Contents& contents) {
  constexpr int pageable = CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
  add(copy, {.kind = LaunchKind::memcpy, .bytes = static_cast<std::int64_t>(copy.bytes)},
      {memcpy_name(copy.copyKind, copy.srcKind - pageable, copy.dstKind - pageable)}, contents);
}

Nanoseconds ActivityReader::on_our_clock(std::uint64_t time) const {
  return time == 0 ? 0 : static_cast<Nanoseconds>(time + clock_offset_);
}

template <typename Record>
void ActivityReader::add(const Record& record, event::Activity launch, Strings strings, Contents& contents) {
  launch.start = on_our_clock(record.start);
  launch.end = on_our_clock(record.end);
  const bool is_timed = launch.start > 0 && launch.end >= launch.start;
  if (is_timed) {
    contents.first_start = std::min(contents.first_start, launch.start);
    contents.last_end = std::max(contents.last_end, launch.end);
  }
  const std::optional<Correlation> correlation = ledger_.wanted(record.correlationId);
  if (!correlation) return;

  launch.correlation = *correlation;
  launch.capture = record.graphNodeId == 0 ? 0 : graphs_.capture_of(record.graphNodeId, *correlation);
  launch.graph_node = record.graphNodeId;
  launch.graph = record.graphId;
  launch.device = record.deviceId;
  launch.stream = record.streamId;
  session_.add(launch, strings);
  if (!is_timed) count_untimed();
  // A copy in a graph may also run as a kernel.
  if (launch.kind == LaunchKind::kernel || record.graphNodeId != 0) ledger_.kernel_arrived(*correlation);
}

/// It is told at once: after millions of records from graphs, CUPTI has been seen to time none of the rest
/// (github.com/parca-dev/parcagpu/issues/23).
void ActivityReader::count_untimed() {
  const bool is_unfinished = expects_unfinished_;
  session_.add_problem(recording::problem::untimed_launches, 1,
                       is_unfinished ? "it had not ended when the recording did" : "CUPTI gave it no times");
  if (!is_unfinished && !has_warned_of_times_.exchange(true))
    warn(
        "CUPTI has delivered GPU work without times, so the recording will be incomplete; if that lasts, "
        "record a shorter run");
}

void ActivityReader::read_overhead(const CUpti_Activity& record) {
  const auto& overhead = as<CUpti_ActivityOverhead2>(record);
  const int kind = overhead.overheadKind;
  if (kind == command_buffer_full && cupti_.version >= cupti_12_4) {
    // CUpti_ActivityOverhead3 ends in details that the client must free.
    void* details = nullptr;
    std::memcpy(static_cast<void*>(&details), &overhead + 1, sizeof details);
    std::free(details);
  }
  const auto correlation = ledger_.wanted(cupti_.version >= cupti_12_2 ? overhead.correlationId : 0);
  const event::Overhead event{on_our_clock(overhead.start), on_our_clock(overhead.end),
                              correlation.value_or(0)};
  if (correlation && !name_of_overhead(kind).empty() && event.start > 0 && event.end >= event.start)
    session_.keep(event, {name_of_overhead(kind)});
}

/// The driver's own launches get no callback. Such a record is all that tells their thread.
void ActivityReader::read_internal_launch(const CUpti_ActivityAPI& call) {
  const Correlation correlation = ledger_.wanted(call.correlationId).value_or(0);
  if (correlation == 0 || call.start == 0 || call.end < call.start) return;
  session_.keep(event::Call{.correlation = correlation,
                            .start = on_our_clock(call.start),
                            .end = on_our_clock(call.end),
                            .thread = static_cast<ThreadId>(call.threadId),
                            .is_late = true},
                {"internal launch"});
}

void ActivityReader::read_device(const CUpti_ActivityDevice5& device) {
  has_seen_device_ = true;
  session_.keep(
      event::Device{.id = device.id,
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
      {device.name ? device.name : ""});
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
