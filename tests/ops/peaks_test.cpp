#include "ops/devices/peaks.h"

#include <gtest/gtest.h>

#include <set>
#include <tuple>

#include "core/text.h"
#include "ops/devices/features.h"

namespace kprof {
namespace {

constexpr Architecture sm(int version) { return {Vendor::nvidia, version / 10, version % 10}; }
constexpr Architecture gfx(int version) { return {Vendor::amd, version / 10, version % 10}; }

/// A device as a trace describes it. Only some formats give the last two.
struct Card {
  std::string_view name;
  Architecture architecture;
  std::int64_t multiprocessors = 0;
  double gib = 0;
  std::int64_t mhz = 0;
  std::int64_t gb_per_s = 0;

  DeviceResources resources() const {
    return {.multiprocessors = multiprocessors,
            .clock_hz = mhz * 1'000'000,
            .memory_bytes_per_s = gb_per_s * 1'000'000'000,
            .memory_bytes = static_cast<std::int64_t>(gib * (1 << 30))};
  }
};

std::optional<DevicePeaks> find(const Card& card, std::string_view own_file = "") {
  PeakTable table;
  table.add(own_file, "my.peaks");
  return table.find(card.name, card.architecture, card.resources());
}

/// All zero if it has none.
Peaks peaks_of(const Card& card, std::string_view own_file = "") {
  return find(card, own_file).value_or(DevicePeaks()).peaks;
}

void expect_peaks(const Card& card, double fp16, double memory) {
  EXPECT_NEAR(peaks_of(card).fp16, fp16, 0.01 * fp16) << card.name;
  EXPECT_NEAR(peaks_of(card).memory, memory, 0.01 * memory) << card.name;
}

void expect_none(const Card& card, std::string_view reason) {
  EXPECT_FALSE(find(card)) << card.name;
  EXPECT_TRUE(contains(why_no_peaks(card.name), reason)) << card.name << ": " << why_no_peaks(card.name);
}

TEST(Peaks, NamesThatContainEachOtherStayApart) {
  expect_peaks({"NVIDIA L4", sm(89), 58, 22}, 121, 300);
  expect_peaks({"NVIDIA L40", sm(89), 142, 44.4}, 181, 864);
  expect_peaks({"NVIDIA L40S", sm(89), 142, 44.4}, 362, 864);
  expect_peaks({"NVIDIA A10", sm(86), 72, 22}, 125, 600);
  expect_peaks({"NVIDIA A10G", sm(86), 80, 22}, 70, 600);
  expect_peaks({"NVIDIA A100 80GB PCIe", sm(80), 108, 79.2}, 312, 1935);
  expect_peaks({"NVIDIA H20", sm(90), 78, 95}, 148, 4000);
  expect_peaks({"NVIDIA H200", sm(90), 132, 139.8}, 989, 4800);
  expect_peaks({"NVIDIA GH200 480GB", sm(90), 132, 95}, 989, 4000);
  expect_peaks({"NVIDIA H100", sm(90), 132, 95}, 989, 2400);
  expect_peaks({"NVIDIA H100 NVL", sm(90), 132, 93.1}, 835, 3900);
  expect_peaks({"NVIDIA B200", sm(100), 148, 178.4}, 2250, 7700);
  expect_peaks({"NVIDIA GB200", sm(100), 152, 184}, 2500, 8000);
  expect_peaks({"NVIDIA GeForce RTX 4090", sm(89), 128, 23.6}, 165, 1008);
  expect_peaks({"NVIDIA GeForce RTX 4090 D", sm(89), 114, 23.6}, 147, 1008);
  expect_peaks({"NVIDIA GeForce RTX 4070 Ti", sm(89), 60, 11.7}, 80, 504);
  expect_peaks({"NVIDIA GeForce RTX 4070 Ti SUPER", sm(89), 66, 15.7}, 88, 672);
  expect_peaks({"Quadro RTX 6000", sm(75), 72, 23.6}, 130, 672);
  expect_peaks({"NVIDIA RTX A6000", sm(86), 84, 47.5}, 155, 768);
  expect_peaks({"NVIDIA RTX 6000 Ada Generation", sm(89), 142, 47.5}, 364, 960);
  expect_peaks({"NVIDIA RTX PRO 6000 Blackwell Workstation Edition", sm(120), 188, 95}, 504, 1792);
  expect_peaks({"NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", sm(120), 188, 95}, 439, 1792);
  expect_peaks({"AMD Instinct MI350X", gfx(95), 256, 288}, 2300, 8000);
  expect_peaks({"AMD Instinct MI355X", gfx(95), 256, 288}, 2500, 8000);
}

TEST(Peaks, DriversSpellANameDifferently) {
  expect_peaks({"a100-sxm4-40gb"}, 312, 1555);
  expect_peaks({"NVIDIA Tesla T4"}, 65, 320);
  expect_peaks({"GeForce RTX 2080 Ti"}, 53.8, 616);
  expect_peaks({"AMD Instinct MI250X / MI250", gfx(90), 110, 64}, 191.5, 1640);
}

TEST(Peaks, SizeTellsCardsOfOneNameApart) {
  expect_peaks({"NVIDIA GeForce RTX 3060", sm(86), 28, 11.6}, 25.5, 360);
  expect_peaks({"NVIDIA GeForce RTX 3060", sm(86), 28, 7.7}, 25.5, 240);
  expect_peaks({"NVIDIA GeForce RTX 3080", sm(86), 70, 11.7}, 61.3, 912);
  expect_peaks({"NVIDIA GeForce RTX 3080", sm(86), 68, 19.6}, 59.5, 760);
  expect_peaks({"NVIDIA H20", sm(90), 78, 139.8}, 148, 4800);
  expect_peaks({"AMD Instinct MI250X/MI250", gfx(90), 104, 64}, 181, 1640);
  expect_none({"NVIDIA GeForce RTX 3060"}, "variant");
  expect_none({"NVIDIA H100", sm(90), 132, 63.4}, "variant");
  expect_none({"NVIDIA H100", sm(90), 132, 79.2}, "variant");
  expect_none({"NVIDIA L4", sm(90), 58, 22}, "variant");
}

TEST(Peaks, APartOfACardHasNone) {
  expect_none({"AMD Instinct MI300X", gfx(94), 38, 24}, "whole card");
  expect_none({"AMD Instinct MI300X", gfx(94), 152, 192}, "whole card");
  expect_none({"AMD Instinct MI355X VF", gfx(95), 32, 36}, "whole card");
  expect_none({"NVIDIA GB200", sm(100), 32, 45.5}, "whole card");
  expect_none({"NVIDIA A100-SXM4-40GB", sm(80), 42, 19.6, 1410, 1555}, "whole card");
  expect_none({"NVIDIA A100-SXM4-80GB MIG 3g.40gb", sm(80), 42, 39.3, 1410, 2039}, "slice");
  expect_none({"GRID A100D-80C", sm(80), 108, 80, 1410, 1935}, "virtual");
  expect_none({"NVIDIA RTXA6000-24Q", sm(86), 84, 24, 1800, 768}, "virtual");
  expect_peaks({"AMD Instinct MI300X VF", gfx(94), 304, 191.7}, 1307, 5300);
}

TEST(Peaks, AreNotBorrowedFromALookAlike) {
  expect_none({"NVIDIA H900", sm(90), 132, 139.8}, "not listed");
  expect_none({"NVIDIA Graphics Device", sm(100), 148, 178.4}, "not listed");
  expect_none({"AMD Instinct MI399X", gfx(94), 304, 192}, "not listed");
  expect_none({"NVIDIA GeForce RTX 4090 Laptop GPU", sm(89), 76, 15.7}, "laptop");
  expect_none({"GeForce RTX 2080 with Max-Q Design", sm(75), 46, 7.8}, "laptop");
}

TEST(Peaks, ADeviceWithoutAModelHasThemOnlyIfItsHardwareLeavesNoDoubt) {
  expect_peaks({unnamed_device, gfx(94), 304, 192}, 1307, 5300);
  expect_peaks({unnamed_device, gfx(94), 304, 256}, 1307, 6000);
  expect_peaks({"AMD Radeon Graphics", gfx(90), 104, 64}, 181, 1640);
  EXPECT_EQ(find({"", gfx(90), 110, 64}).value_or(DevicePeaks()).basis, "those of the AMD Instinct MI250X");
  expect_none({"AMD Radeon Graphics", gfx(95), 256, 288}, "which model");
  expect_none({"AMD Radeon Graphics", gfx(94), 38, 24}, "which model");
  expect_none({unnamed_device, sm(89), 142, 44.4}, "which model");
  expect_none({unnamed_device}, "which model");
}

TEST(Peaks, FollowFromTheClockOnlyWhereTheLineHasOneRate) {
  expect_peaks({"NVIDIA GeForce RTX 4080 Laptop GPU", sm(89), 58, 12, 2000, 432}, 59.4, 432);
  expect_peaks({"NVIDIA RTX 4000 Ada Generation Laptop GPU", sm(89), 58, 12, 2000, 432}, 118.8, 432);
  expect_peaks({"NVIDIA A100-SXM-64GB", sm(80), 124, 63.4, 1395, 1638}, 354, 1638);
  expect_none({"NVIDIA L2", sm(89), 46, 22, 2040, 300}, "not listed");
  expect_none({"NVIDIA H20 NVL16", sm(90), 78, 95, 1980, 4000}, "not listed");
  expect_none({"NVIDIA GeForce GTX 1660", sm(75), 22, 5.8, 1785, 192}, "not listed");
  expect_none({"NVIDIA RTX 6000D", sm(120), 156, 83, 2430, 1568}, "not listed");
  expect_none({"NVIDIA CMP 170HX", sm(80), 70, 7.9, 1410, 1493}, "not listed");
}

TEST(OwnPeaks, ChangeEachVariantOfAName) {
  const std::string_view file = "[GeForce RTX 3060]\nbf16 = 20";
  const Peaks small = peaks_of({"NVIDIA GeForce RTX 3060", sm(86), 28, 7.7}, file);
  EXPECT_EQ(small.bf16, 20);
  EXPECT_EQ(small.memory, 240);
  EXPECT_EQ(peaks_of({"NVIDIA GeForce RTX 3060", sm(86), 28, 11.6}, file).memory, 360);
}

TEST(OwnPeaks, AddUpOverSections) {
  EXPECT_EQ(peaks_of({"Mine"}, "[Mine]\nfp32 = 1\nmemory = 2\n[mine]\nmemory = 3"),
            (Peaks{.fp32 = 1, .memory = 3}));
}

TEST(OwnPeaks, DescribeAPartitionWithoutTheCardsFigures) {
  const Card partition{"AMD Instinct MI300X", gfx(94), 38, 24};
  EXPECT_EQ(peaks_of(partition, "[AMD Instinct MI300X]\nfp32 = 20\nmemory = 660"),
            (Peaks{.fp32 = 20, .memory = 660}));
  EXPECT_FALSE(find(partition, "[AMD Instinct MI300X]\nbf16 = 900"));
  EXPECT_FALSE(find(partition, "[AMD Instinct MI300X]\nfp32 = 160\nmemory = 5000\nmultiprocessors = 304"));
}

TEST(OwnPeaks, RecogniseADeviceUnderAnotherNameIfTheyDescribeItsHardware) {
  const Card card{"Board 7", sm(90), 132, 79.2};
  const std::string_view file =
      "[Ours]\nfp32 = 50\nmemory = 3000\narchitecture = sm_90\nmultiprocessors = 132\nmemory_gib = 80";
  EXPECT_EQ(peaks_of(card, file).fp32, 50);
  EXPECT_EQ(peaks_of({"NVIDIA H100 80GB HBM3", sm(90), 132, 79.2}, file).fp32, 67);
  EXPECT_FALSE(find(card, "[NVIDIA H100 80GB HBM3]\nbf16 = 800"));
}

Card card_of(const DeviceModel& model) {
  const int version = std::stoi(model.architecture.substr(3));
  return {model.name, model.architecture.starts_with("gfx") ? gfx(version) : sm(version),
          static_cast<std::int64_t>(model.multiprocessors), 0.92 * model.memory_gib};
}

TEST(ListedDevices, AreEachFoundFromTheirOwnDescription) {
  ASSERT_GT(listed_models().size(), 100);
  std::set<std::tuple<std::string, double, double>> seen;
  for (const DeviceModel& model : listed_models()) {
    EXPECT_EQ(kind_of_name(model.name), NameKind::model) << model.name;
    EXPECT_EQ(name_of(card_of(model).architecture), model.architecture) << model.name;
    EXPECT_EQ(peaks_of(card_of(model)), model.peaks) << model.name;
    EXPECT_TRUE(seen.emplace(model.key, model.multiprocessors, model.memory_gib).second) << model.name;
  }
}

// A sparse figure, or one for sums in f16, is twice too high and breaks these ratios.
TEST(ListedDevices, HaveRatesInTheRatiosOfTheirHardware) {
  for (const DeviceModel& model : listed_models()) {
    SCOPED_TRACE(model.name);
    const Peaks& peaks = model.peaks;
    const auto expect_ratio = [&](double figure, double to_fp16) {
      if (figure == 0) return;
      EXPECT_NEAR(figure / peaks.fp16, to_fp16, 0.02 * to_fp16);
    };
    expect_ratio(peaks.bf16, 1);
    expect_ratio(peaks.tf32, 0.5);
    expect_ratio(peaks.fp8, 2);
    EXPECT_LE(peaks.fp64, peaks.fp32);
    EXPECT_LE(peaks.fp16, 32 * peaks.fp32);
    EXPECT_GT(peaks.memory, 5 * peaks.fp32);
    EXPECT_LT(peaks.memory, 130 * peaks.fp32);
  }
}

TEST(ListedDevices, HaveAnF32RateThatTakesAnOrdinaryClock) {
  const std::set<std::string> with_64_lanes{"sm_60", "sm_70", "sm_75", "sm_80", "gfx90x"};
  for (const DeviceModel& model : listed_models()) {
    if (model.multiprocessors == 0) continue;
    const double per_clock = with_64_lanes.contains(model.architecture) ? 128 : 256;
    const double ghz = 1000 * model.peaks.fp32 / model.multiprocessors / per_clock;
    EXPECT_GT(ghz, 1.1) << model.name;
    EXPECT_LT(ghz, 2.7) << model.name;
  }
}

TEST(ListedDevices, AgreeWithTheirLinesRatesPerClock) {
  int compared = 0;
  for (const DeviceModel& model : listed_models()) {
    Card card = card_of(model);
    card.mhz = card.gb_per_s = 1000;
    const std::optional<Peaks> at_1_ghz = peaks_from_clock(card.name, card.architecture, card.resources());
    if (!at_1_ghz) continue;
    ++compared;
    const double ghz = model.peaks.fp32 / at_1_ghz->fp32;
    for (const auto& [key, figure] : peak_figures) {
      const double derived = ghz * (*at_1_ghz).*figure;
      if (key == "memory" || derived == 0) continue;
      EXPECT_NEAR(model.peaks.*figure, derived, 0.01 * derived + 0.005) << model.name << ' ' << key;
    }
  }
  EXPECT_GT(compared, 80);
}

TEST(DeviceFeatures, ComeFromThePeaksOrElseTheArchitecture) {
  const auto features = [](std::string_view name, Architecture architecture,
                           const std::optional<DevicePeaks>& known = {}) {
    const DeviceFeatures all = features_of(name, architecture, known);
    return std::tuple(all.has_bf16, all.has_tf32, all.tensor_core_speedup, all.runs_triton, all.has_cudnn);
  };
  EXPECT_EQ(features("", sm(80)), std::tuple(true, true, 16.0, true, true));
  EXPECT_EQ(features("", sm(70)), std::tuple(false, false, 16.0, true, true));
  EXPECT_EQ(features("", sm(61)), std::tuple(false, false, 1.0, false, true));
  EXPECT_EQ(features("GeForce GTX 1660", sm(75)), std::tuple(false, false, 1.0, true, true));
  EXPECT_EQ(features("", gfx(90)), std::tuple(false, false, 1.0, true, false));
  EXPECT_EQ(features("", sm(86), DevicePeaks{{.fp32 = 10, .tf32 = 10, .fp16 = 20, .bf16 = 20}}),
            std::tuple(true, false, 2.0, true, true));
  EXPECT_EQ(features_of("", {}, {}, true).tensor_core_speedup, 16);
}

}  // namespace
}  // namespace kprof
