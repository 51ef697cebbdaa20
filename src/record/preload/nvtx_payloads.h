#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "record/common/collective.h"

namespace kprof::record {

// The start of each struct of NVTX's payload extension (nvToolsExtPayload.h), which older toolkits lack.

struct NvtxPayload {
  std::uint64_t schema;
  std::size_t size;
  const char* bytes;
};

struct NvtxSchemaEntry {
  std::uint64_t flags;
  std::uint64_t type;
  const char* name;
  const char* description;
  std::uint64_t detail;
  std::uint64_t offset;  ///< Zero, except in the first entry, leaves it to the types' alignment.
  const void* semantics;
  const void* reserved;
};

struct NvtxSchema {
  std::uint64_t fields_set;
  const char* name;
  std::uint64_t type;
  std::uint64_t flags;
  const NvtxSchemaEntry* entries;
  std::size_t entry_count;
  std::size_t size;
  std::size_t alignment;
  std::uint64_t id;
};

/// Reads the payloads of NVTX ranges by the schemas that their library has registered. For one thread at a
/// time.
class NvtxPayloads {
 public:
  /// Returns its id.
  std::uint64_t add_schema(const void* domain, const NvtxSchema& schema);
  /// Empty if the first one's schema has no name.
  std::string name_of(const void* domain, std::span<const NvtxPayload> payloads) const;

  /// For a range of NCCL's. It notes the size of a new communicator, and describes a call that moves data.
  std::optional<Collective> read_nccl(const void* domain, std::span<const NvtxPayload> payloads);

 private:
  struct Field {
    std::size_t offset;
    std::size_t size;
  };
  struct Schema {
    std::string name;
    std::map<std::string, Field, std::less<>> integers;
  };
  struct Communicator {
    std::optional<std::int64_t> size;
    std::optional<std::int64_t> rank;
  };

  std::optional<std::int64_t> integer(const void* domain, std::span<const NvtxPayload> payloads,
                                      std::string_view name) const;

  std::map<std::pair<const void*, std::uint64_t>, Schema> schemas_;
  std::map<std::int64_t, Communicator> communicators_;
};

}  // namespace kprof::record
