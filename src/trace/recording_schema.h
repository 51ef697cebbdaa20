#pragma once

#include <cstdint>
#include <string_view>

// The words and numbers of a recording, for its writer and its reader. The tables and views are in
// recording_schema.sql, and docs/export.md explains them. Nothing here may change its meaning.

namespace kprof::recording {

inline constexpr std::int64_t application_id = 0x4B505246;  // "KPRF"
inline constexpr std::int64_t format_version = 2;

/// The SQL that makes an empty recording.
std::string_view schema();
/// The part of it that unpacks ranges: "raw_ranges AS SELECT ...". A reader does not trust a file's own
/// views.
std::string_view unpacked_ranges();

/// Ranges whose ids differ only in so many low bits are a block.
inline constexpr int block_bits = 8;
/// So many low bits of a sequence number are packed with its range's start.
inline constexpr int packed_sequence_bits = 8;

enum class RangeKind : std::uint8_t { range = 0, op = 1, module = 2, mark = 3 };
enum class LaunchKind : std::uint8_t { kernel = 0, memcpy = 1, memset = 2 };
enum class DependencyKind : std::uint8_t {
  event_record = 0,
  stream_wait = 1,
  event_sync = 2,
  stream_sync = 3,
  device_sync = 4,
};

namespace property {
inline constexpr std::string_view recorder_version = "recorder_version";
inline constexpr std::string_view run = "run";
inline constexpr std::string_view pid = "pid";
inline constexpr std::string_view rank = "rank";
inline constexpr std::string_view world_size = "world_size";
inline constexpr std::string_view visible_devices = "visible_devices";
inline constexpr std::string_view status = "status";
inline constexpr std::string_view stop_reason = "stop_reason";
inline constexpr std::string_view torch_arguments = "torch_arguments";
inline constexpr std::string_view cupti_path = "cupti_path";
inline constexpr std::string_view cupti_version = "cupti_version";
inline constexpr std::string_view synthetic = "synthetic";
}  // namespace property

namespace status {
inline constexpr std::string_view complete = "complete";
inline constexpr std::string_view incomplete = "incomplete";
}  // namespace status

namespace stop_reason {
inline constexpr std::string_view exit = "exit";
inline constexpr std::string_view window = "window";
inline constexpr std::string_view size_cap = "size_cap";
inline constexpr std::string_view takeover = "takeover";
inline constexpr std::string_view cupti_failed = "cupti_failed";
inline constexpr std::string_view killed = "killed";
}  // namespace stop_reason

namespace torch_arguments {
inline constexpr std::string_view full = "full";
inline constexpr std::string_view shapes = "shapes";
inline constexpr std::string_view none = "none";
}  // namespace torch_arguments

namespace problem {
inline constexpr std::string_view dropped_records = "dropped_records";
inline constexpr std::string_view missing_kernels = "missing_kernels";
inline constexpr std::string_view gpu_not_traced = "gpu_not_traced";
inline constexpr std::string_view cupti_error = "cupti_error";
inline constexpr std::string_view untimed_launches = "untimed_launches";
inline constexpr std::string_view memory_not_traced = "memory_not_traced";
}  // namespace problem

namespace matrix_instruction {
inline constexpr std::string_view none = "none";
inline constexpr std::string_view ambiguous = "ambiguous";
}  // namespace matrix_instruction

}  // namespace kprof::recording
