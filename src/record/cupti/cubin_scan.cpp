#include "record/cupti/cubin_scan.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "core/text.h"
#include "trace/recording_schema.h"

namespace kprof::record {
namespace {

// NVIDIA does not document these encodings. The tests compare them with nvdisasm on each of these.
constexpr std::array checked_architectures{75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121};

struct Instruction {
  std::uint64_t low;
  std::uint64_t high;
};

/// Hopper's warpgroup instructions. Some fp8 kernels hold a dummy that writes to the zero register.
std::string_view warpgroup_instruction(Instruction code) {
  constexpr std::array names{"HGMMA", "IGMMA", "BGMMA", "QGMMA"};
  const bool is_dummy = (code.low >> 16 & 0xFF) == 0xFF;
  return (code.low & 0xBFC) == 0x9F0 && !is_dummy ? names[code.low & 3] : "";
}

/// Blackwell's instructions on tensor memory.
std::string_view tensor_memory_instruction(Instruction code) {
  constexpr std::array opcodes{0x5EAU, 0x9EAU, 0xDEAU, 0xFEAU};
  constexpr std::array names{"UTCHMMA", "UTCIMMA", "UTCMMA", "UTCQMMA"};
  if (std::ranges::find(opcodes, code.low & 0xFFF) == opcodes.end()) return {};
  return code.low >> 63 != 0 ? "UTCOMMA" : names[code.high >> 8 & 3];
}

std::string_view matrix_instruction(Instruction code, int architecture) {
  switch (code.low & 0xFFF) {
    case 0x236: return architecture == 75 ? "HMMA" : "";
    case 0x23C: return "HMMA";
    case 0x237: return "IMMA";
    case 0x23D: return architecture <= 90 ? "BMMA" : "";
    case 0x23F: return "DMMA";
    case 0x27A: return architecture >= 89 ? "QMMA" : "";
    case 0x47A: return architecture >= 120 ? "QMMA" : "";
    case 0x47F: return architecture >= 120 ? "OMMA" : "";
    default: break;
  }
  if (architecture == 90) return warpgroup_instruction(code);
  return architecture >= 100 && architecture < 120 ? tensor_memory_instruction(code) : "";
}

template <typename Struct>
std::optional<Struct> read_at(std::string_view bytes, std::uint64_t offset) {
  if (offset > bytes.size() || bytes.size() - offset < sizeof(Struct)) return std::nullopt;
  Struct result;
  std::memcpy(&result, bytes.data() + offset, sizeof result);
  return result;
}

std::optional<std::string_view> scan_code(std::string_view code, int architecture) {
  if (std::ranges::find(checked_architectures, architecture) == checked_architectures.end())
    return std::nullopt;
  for (std::size_t offset = 0; const auto instruction = read_at<Instruction>(code, offset);
       offset += sizeof(Instruction)) {
    if (const std::string_view name = matrix_instruction(*instruction, architecture); !name.empty())
      return name;
  }
  return recording::matrix_instruction::none;
}

/// Zero for a version of the header that is not known.
int architecture_of(const Elf64_Ehdr& header) {
  switch (header.e_ident[EI_ABIVERSION]) {
    case 7: return static_cast<int>(header.e_flags & 0xFF);
    case 8: return static_cast<int>(header.e_flags >> 8 & 0xFF);
    default: return 0;
  }
}

std::optional<std::string_view> contents_of(std::optional<Elf64_Shdr> section, std::string_view cubin) {
  if (!section || section->sh_offset > cubin.size() || section->sh_size > cubin.size() - section->sh_offset)
    return std::nullopt;
  return cubin.substr(section->sh_offset, section->sh_size);
}

}  // namespace

std::vector<ScannedKernel> scan_cubin(std::string_view cubin) {
  const auto header = read_at<Elf64_Ehdr>(cubin, 0);
  if (!header || !cubin.starts_with(ELFMAG) || header->e_ident[EI_CLASS] != ELFCLASS64 ||
      header->e_machine != EM_CUDA || header->e_shoff > cubin.size())
    return {};
  const auto section_at = [&](std::uint64_t index) {
    return read_at<Elf64_Shdr>(cubin, header->e_shoff + index * sizeof(Elf64_Shdr));
  };
  // Numbers that are too large for the header are kept in the first section.
  const Elf64_Shdr first = section_at(0).value_or(Elf64_Shdr{});
  const std::uint64_t count = header->e_shnum != 0 ? header->e_shnum : first.sh_size;
  const auto names =
      contents_of(section_at(header->e_shstrndx != SHN_XINDEX ? header->e_shstrndx : first.sh_link), cubin);

  std::vector<ScannedKernel> kernels;
  std::size_t scanned = 0;
  for (std::uint64_t index = 0; names && index < count; ++index) {
    const auto section = section_at(index);
    if (!section) break;
    std::string_view name = names->substr(std::min<std::size_t>(section->sh_name, names->size()));
    const auto code = contents_of(section, cubin);
    if (!consume_prefix(name, ".text.") || section->sh_type != SHT_PROGBITS || !code || code->empty())
      continue;
    name = name.substr(0, name.find('\0'));
    // Only sections that overlap add up to more than the file, and scanning those would take quadratic time.
    scanned += name.size() + code->size();
    if (scanned > 2 * cubin.size()) return {};
    kernels.push_back({name, scan_code(*code, architecture_of(*header))});
  }
  return kernels;
}

}  // namespace kprof::record
