#pragma once

#include <elf.h>

#include <array>
#include <string>

#include "record/common/events.h"

namespace kprof::record {

inline constexpr std::uint64_t hmma = 0x23C;
inline constexpr std::uint64_t ffma = 0x223;

/// An ELF file that ends in one kernel, whose last instruction has `low` as its low half.
inline std::string made_up_cubin(const std::string& kernel, std::uint64_t low, int architecture,
                                 int abi = 8) {
  const std::string names = std::string(1, '\0') + ".text." + kernel + '\0';
  const std::array<std::uint64_t, 4> code{ffma, 0, low, 0};
  constexpr std::size_t names_offset = sizeof(Elf64_Ehdr) + 3 * sizeof(Elf64_Shdr);
  const Elf64_Ehdr header{
      .e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, 1, 1, 0, static_cast<unsigned char>(abi)},
      .e_machine = EM_CUDA,
      .e_shoff = sizeof(Elf64_Ehdr),
      .e_flags = static_cast<Elf64_Word>(abi == 7 ? architecture : architecture << 8),
      .e_shnum = 3,
      .e_shstrndx = 1};
  const std::array<Elf64_Shdr, 3> sections{{
      {},
      {.sh_type = SHT_STRTAB, .sh_offset = names_offset, .sh_size = names.size()},
      {.sh_name = 1,
       .sh_type = SHT_PROGBITS,
       .sh_offset = names_offset + names.size(),
       .sh_size = sizeof code},
  }};
  return std::string(bytes_of(header)).append(bytes_of(sections)).append(names).append(bytes_of(code));
}

}  // namespace kprof::record
