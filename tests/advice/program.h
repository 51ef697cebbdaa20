#pragma once

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <optional>
#include <ostream>
#include <stdexcept>

#include "aggregate/predictions.h"
#include "core/text.h"
#include "tests/support/scene.h"

namespace kprof::advice {

inline constexpr Nanoseconds us = 1000;
inline constexpr Nanoseconds ms = 1000 * us;

using Names = std::vector<std::string>;

inline std::ostream& operator<<(std::ostream& out, const Finding& f) {
  return out << fmt::format("{}, {} ns: {}. {}. In '{}', '{}', '{}'\n", f.title, f.stake, f.evidence,
                            f.change, f.module, f.source, f.range);
}

struct Priced : Finding {
  std::optional<Total> saving;
  std::optional<Total> saving_so_far;
};

struct Part {
  const Analysis* analysis;
  ByWindow<bool> windows;
};

/// Surveys the parts until they agree, as Survey says to.
inline std::vector<Finding> advise_in_parts(const std::vector<Part>& parts) {
  constexpr int rules = 15;
  std::vector<Survey> surveys;
  surveys.reserve(parts.size());
  for (const Part& part : parts) surveys.emplace_back(*part.analysis, part.windows);
  for (int round = 0; round < rules; ++round) {
    Survey whole;
    for (const Survey& survey : surveys) whole.merge(survey);
    const Choices choices = whole.choices();
    if (whole.agrees_with(choices)) return whole.findings();
    for (std::size_t i = 0; i < parts.size(); ++i) {
      if (!surveys[i].agrees_with(choices))
        surveys[i] = Survey(*parts[i].analysis, parts[i].windows, &choices);
    }
  }
  throw std::logic_error("the parts never agree");
}

/// A device on which a million bytes take 1 µs, as do a billion FLOPs in 16 bits.
class Program : public Scene {
 public:
  explicit Program(double tensor_tflops = 1000) {
    knowledge_.peaks.add(
        fmt::format("[Test GPU]\nfp32 = 100\ntf32 = {0}\nfp16 = {0}\nbf16 = {0}\nmemory = 1000",
                    tensor_tflops),
        "test");
    trace().devices.push_back(
        {.name = "Test GPU", .architecture = {Vendor::nvidia, 9, 0}, .resources = {.multiprocessors = 100}});
  }

  /// 1 ms, near the device's peak.
  void healthy_work() { run("aten::mm", "bf16[8000,8000] bf16[8000,7000]", "nvjet_tst", ms); }

  void attention(int length, std::string_view between = "aten::_softmax") {
    run("aten::bmm", fmt::format("bf16[50,{0},64] bf16[50,64,{0}]", length), "nvjet_tst", 300 * us).sequence =
        1;
    run(between, fmt::format("bf16[50,{0},{0}] -1 0", length), "k", 900 * us).sequence = 2;
    run("aten::bmm", fmt::format("bf16[50,{0},{0}] bf16[50,{0},64]", length), "nvjet_tst", 300 * us)
        .sequence = 3;
  }
  /// Its roofline is 200 µs.
  void streaming(std::string_view op) { run(op, "f32[25000000]", "k", 250 * us); }
  void copy(std::string_view name) { transfer(Activity::Kind::memcpy, name, 5'000'000).duration = 500 * us; }
  void tiny_kernels(Nanoseconds apart) {
    for (int i = 0; i < 20; ++i) {
      pause(apart);
      run("aten::index", "", "k", 2 * us);
    }
  }

  /// It ends the program.
  const Analysis& analysis() {
    if (!source_) source_.emplace("test", analyse(knowledge_));
    return source_->analysis;
  }
  /// What the replay makes of the findings, from the greatest saving down.
  std::vector<Priced> priced() {
    advice();
    const Digest digest({parts_of<Findings, Replays>()}, source_.value());
    std::vector<Priced> all;
    for (const PricedFinding& each : priced_findings(digest, Job(digest)))
      all.push_back({each.merged->finding, each.saving, each.saving_so_far});
    return all;
  }
  /// Also checks that the windows, surveyed one by one, give the same.
  std::vector<Finding> advice() {
    const std::size_t windows = analysis().windows.size();
    std::vector<Part> parts(windows, {&analysis(), ByWindow<bool>(windows, false)});
    for (std::size_t i = 0; i < windows; ++i) parts[i].windows.at(i) = true;
    std::vector<Finding> findings = Survey(analysis(), ByWindow<bool>(windows, true)).findings();
    EXPECT_EQ(advise_in_parts(parts), findings);
    return findings;
  }

 private:
  Knowledge knowledge_;
  std::optional<Source> source_;
};

class Advice : public testing::Test {
 protected:
  /// The findings for one step of `body` after some healthy work.
  std::vector<Priced> advice_for(const Scene::Body& body) {
    p.step(1, [&] {
      p.healthy_work();
      body();
    });
    return p.priced();
  }
  Names rules_for(const Scene::Body& body) {
    Names rules;
    for (const Finding& finding : advice_for(body)) rules.push_back(finding.rule);
    return rules;
  }
  Priced only_finding(std::string_view rule, const Scene::Body& body) {
    const std::vector<Priced> findings = advice_for(body);
    EXPECT_EQ(findings.size(), 1U);
    EXPECT_EQ(findings.at(0).rule, rule);
    return findings.at(0);
  }

  Priced finding_of(std::string_view rule, const Scene::Body& body) {
    const std::vector<Priced> findings = advice_for(body);
    return findings.at(std::ranges::find(findings, rule, &Finding::rule) - findings.begin());
  }

  Program p;
};

inline std::int64_t saved_us(const Priced& finding) {
  return static_cast<std::int64_t>((finding.saving.value() + us / 2) / us);
}

#define EXPECT_HAS(text, part) EXPECT_TRUE(contains(text, part)) << (text)

}  // namespace kprof::advice
