#include "record/cupti/cubin_scan.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "tests/record/made_up_cubin.h"

// Real cubins are compared with nvdisasm in test_record_cubins.py.

namespace kprof::record {
namespace {

std::optional<std::string_view> found_in(std::uint64_t instruction, int architecture, int abi = 8) {
  const std::string cubin = made_up_cubin("k", instruction, architecture, abi);
  return scan_cubin(cubin).at(0).matrix_instruction;
}

TEST(CubinScan, ReadsTheArchitectureFromEitherKindOfHeader) {
  EXPECT_EQ(found_in(0x9F0, 90, 7), "HGMMA");
  EXPECT_EQ(found_in(0x9F0, 90, 8), "HGMMA");
  EXPECT_EQ(found_in(0x9F0, 80), "none");
}

TEST(CubinScan, DoesNotGuessForAnUncheckedArchitectureOrHeader) {
  EXPECT_EQ(found_in(hmma, 70), std::nullopt);
  EXPECT_EQ(found_in(hmma, 130), std::nullopt);
  EXPECT_EQ(found_in(hmma, 90, 9), std::nullopt);
}

TEST(CubinScan, SkipsADummyThatWritesTheZeroRegister) { EXPECT_EQ(found_in(0xFF09F0, 90), "none"); }

TEST(CubinScan, NeverCallsAKernelPlainBecauseItsCodeIsCutOff) {
  const std::string cubin = made_up_cubin("k", hmma, 90);
  for (std::size_t size = 0; size < cubin.size(); ++size) {
    const std::vector<char> part(cubin.begin(), cubin.begin() + static_cast<std::ptrdiff_t>(size));
    EXPECT_THAT(scan_cubin({part.data(), size}), testing::IsEmpty()) << size;
  }
}

TEST(CubinScan, DoesNotScanTheSameCodeOverAndOver) {
  std::string cubin = made_up_cubin("k", ffma, 90);
  const std::string sections = cubin.substr(sizeof(Elf64_Ehdr), 2 * sizeof(Elf64_Shdr));
  const Elf64_Shdr all{.sh_name = 1, .sh_type = SHT_PROGBITS, .sh_size = cubin.size() + 100 * sizeof all};
  Elf64_Ehdr header;
  cubin.copy(reinterpret_cast<char*>(&header), sizeof header);
  header.e_shoff = cubin.size();
  cubin += sections;
  for (int i = 0; i < 100; ++i) cubin += bytes_of(all);
  const auto kernels_among = [&](Elf64_Half section_count) {
    header.e_shnum = section_count;
    return scan_cubin(cubin.replace(0, sizeof header, bytes_of(header))).size();
  };
  EXPECT_EQ(kernels_among(3), 1);
  EXPECT_EQ(kernels_among(102), 0);
}

RC_GTEST_PROP(CubinScan, StaysInsideADamagedCubin,
              (const std::vector<std::pair<std::uint16_t, char>>& damage)) {
  std::string cubin = made_up_cubin("kernel", hmma, 90);
  for (const auto& [position, byte] : damage) cubin[20 + position % (cubin.size() - 20)] = byte;
  for (const ScannedKernel& kernel : scan_cubin(cubin))
    RC_ASSERT(kernel.name.data() > cubin.data() && kernel.name.end() <= cubin.data() + cubin.size());
}

}  // namespace
}  // namespace kprof::record
