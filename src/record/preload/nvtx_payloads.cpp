#include "record/preload/nvtx_payloads.h"

#include <cstring>

namespace kprof::record {
namespace {

constexpr std::uint64_t first_dynamic_id = std::uint64_t{1} << 32;

// Bits of `fields_set`. A field without its bit can hold anything.
constexpr std::uint64_t name_bit = 1 << 1;
constexpr std::uint64_t entry_bits = 1 << 4 | 1 << 5;
constexpr std::uint64_t id_bit = 1 << 8;

/// Zero for a type that is no integer of 4 or 8 bytes.
std::size_t size_of(const NvtxSchemaEntry& entry) {
  if (entry.flags != 0) return 0;
  switch (entry.type) {
    case 5:  // int, unsigned
    case 6:
    case 15:  // 32 bits
    case 16: return 4;
    case 7:  // long, long long
    case 8:
    case 9:
    case 10:
    case 17:  // 64 bits
    case 18:
    case 22: return 8;  // size_t
    default: return 0;
  }
}

}  // namespace

std::uint64_t NvtxPayloads::add_schema(const void* domain, const NvtxSchema& schema) {
  const auto has = [&](std::uint64_t bits) { return (schema.fields_set & bits) == bits; };
  const std::uint64_t id = has(id_bit) ? schema.id : first_dynamic_id + schemas_.size();
  Schema& added = schemas_[{domain, id}] = {has(name_bit) && schema.name ? schema.name : ""};
  if (!has(entry_bits) || !schema.entries) return id;
  std::size_t end = 0;  // of the last entry
  bool knows_end = true;
  for (const NvtxSchemaEntry& entry : std::span(schema.entries, schema.entry_count)) {
    const std::size_t size = size_of(entry);
    knows_end = size != 0 && (entry.offset != 0 || knows_end);
    if (!knows_end) continue;
    const std::size_t offset = entry.offset != 0 ? entry.offset : (end + size - 1) / size * size;
    if (entry.name) added.integers[entry.name] = {offset, size};
    end = offset + size;
  }
  return id;
}

std::string NvtxPayloads::name_of(const void* domain, std::span<const NvtxPayload> payloads) const {
  const auto schema = payloads.empty() ? schemas_.end() : schemas_.find({domain, payloads.front().schema});
  return schema == schemas_.end() ? "" : schema->second.name;
}

std::optional<std::int64_t> NvtxPayloads::integer(const void* domain, std::span<const NvtxPayload> payloads,
                                                  std::string_view name) const {
  for (const NvtxPayload& payload : payloads) {
    const auto schema = schemas_.find({domain, payload.schema});
    if (schema == schemas_.end() || !payload.bytes) continue;
    const auto field = schema->second.integers.find(name);
    if (field == schema->second.integers.end()) continue;
    const auto [offset, size] = field->second;
    if (offset > payload.size || size > payload.size - offset) continue;
    const auto read = [bytes = payload.bytes + offset](auto number) -> std::int64_t {
      std::memcpy(&number, bytes, sizeof number);
      return number;
    };
    return size == 4 ? read(std::int32_t{}) : read(std::int64_t{});
  }
  return std::nullopt;
}

/// The names are those of NVIDIA/nccl, src/include/nvtx_payload_schemas.h. Older releases name no
/// communicator, and say "Bytes" in some calls.
std::optional<Collective> NvtxPayloads::read_nccl(const void* domain, std::span<const NvtxPayload> payloads) {
  const auto field = [&](std::string_view name) { return integer(domain, payloads, name); };
  const std::int64_t id = field("NCCL communicator ID").value_or(0);
  const auto ranks = field("No. of ranks");
  if (const auto size = ranks ? ranks : field("No. of devices"); size && id != 0) {
    Communicator& known = communicators_.try_emplace(id, Communicator{size, field("Rank")}).first->second;
    // All ranks share the id, so a process that holds several cannot tell which one calls.
    if (known.rank != field("Rank")) known.rank.reset();
  }

  const auto message = field("Message size [bytes]");
  const auto bytes = message ? message : field("Bytes");
  if (!bytes) return std::nullopt;
  const Communicator communicator = communicators_.contains(id) ? communicators_.at(id) : Communicator();
  const auto peer = field("Peer rank");
  return Collective{.bytes = *bytes,
                    .group = id == 0 ? "" : fmt::format(R"("{:#x}")", static_cast<std::uint64_t>(id)),
                    .group_size = communicator.size,
                    .group_rank = communicator.rank,
                    .peer = peer ? peer : field("Root")};
}

}  // namespace kprof::record
