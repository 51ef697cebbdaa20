#pragma once

#include <fmt/format.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "aggregate/digest.h"
#include "core/error.h"
#include "core/json.h"
#include "core/text.h"

// How a digest's parts are stored. Fields and the values of enums go by their names, and a field that a file
// lacks has its default. So both can be added, but not renamed.

#define KPROF_STORE NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT

// NOLINTBEGIN(bugprone-macro-parentheses): Enum is a type
#define KPROF_STORE_ENUM(Enum, last)                                               \
  inline void to_json(nlohmann::json& json, Enum value) { json = name_of(value); } \
  inline void from_json(const nlohmann::json& json, Enum& value) {                 \
    value = enum_named(json.get<std::string>(), last);                             \
  }
// NOLINTEND(bugprone-macro-parentheses)

/// A sum beyond 64 bits is written as text.
template <>
struct nlohmann::adl_serializer<kprof::Total> {
  static void to_json(json& stored, kprof::Total value) {
    stored = value >= INT64_MIN && value <= INT64_MAX ? json(static_cast<std::int64_t>(value))
                                                      : json(fmt::format("{}", value));
  }
  static void from_json(const json& stored, kprof::Total& value) {
    if (!stored.is_string()) {
      value = stored.get<std::int64_t>();
      return;
    }
    const auto& digits = stored.get_ref<const std::string&>();
    if (digits.size() > 36 || digits.find_first_not_of("0123456789") != std::string::npos)
      throw kprof::JsonIntegerError();
    value = 0;
    for (const char digit : digits) value = 10 * value + (digit - '0');
  }
};

template <typename Value>
struct nlohmann::adl_serializer<std::optional<Value>> {
  static void to_json(json& stored, const std::optional<Value>& value) {
    stored = value ? json(*value) : json();
  }
  static void from_json(const json& stored, std::optional<Value>& value) {
    value = stored.is_null() ? std::nullopt : std::optional(stored.get<Value>());
  }
};

namespace kprof {

template <typename Enum>
Enum enum_named(std::string_view name, Enum last) {
  for (int i = 0; i <= static_cast<int>(last); ++i) {
    if (name_of(static_cast<Enum>(i)) == name) return static_cast<Enum>(i);
  }
  throw FileError("it is a summary with the value \"{}\", which only a later kprof knows",
                  ellipsize(name, 40));
}

constexpr std::string_view name_of(WhyNoCost why) {
  return std::array{"no_launch_record", "outside_any_op",       "graph_replay", "no_model",  "no_shapes",
                    "missing_argument", "unexpected_arguments", "only_queued",  "no_lengths"}
      .at(static_cast<std::size_t>(why));
}

KPROF_STORE_ENUM(Accuracy, Accuracy::assumed)
KPROF_STORE_ENUM(Activity::Kind, Activity::Kind::host)
KPROF_STORE_ENUM(Excess, Excess::peak)
KPROF_STORE_ENUM(WhyNoCost, WhyNoCost::no_lengths)
KPROF_STORE_ENUM(Engine, Engine::sglang)
KPROF_STORE_ENUM(TensorCoreUse, TensorCoreUse::yes)
KPROF_STORE_ENUM(Phase, Phase::decode)
KPROF_STORE_ENUM(Use, Use::unknown)
KPROF_STORE_ENUM(MemoryKind, MemoryKind::temporaries)
KPROF_STORE_ENUM(ProgramStage, ProgramStage::update)

inline void to_json(nlohmann::json& json, ExactSum sum) { json = sum.units; }
inline void from_json(const nlohmann::json& json, ExactSum& sum) { sum.units = json.get<Total>(); }

inline void to_json(nlohmann::json& json, const WallTime& time) {
  json = nlohmann::json::object();
  for (std::size_t i = 0; i < use_names.size(); ++i) {
    if (time.parts[i] != 0) json[std::string(use_names[i])] = time.parts[i];
  }
}

inline void from_json(const nlohmann::json& json, WallTime& time) {
  time = {};
  for (const auto& item : json.items())
    time[enum_named(item.key(), Use::unknown)] = item.value().get<Total>();
}

inline void to_json(nlohmann::json& json, const Diagnostics& diagnostics) {
  json = nlohmann::json::object();
  for (const auto& [anomaly, tally] : diagnostics.tallies())
    json[std::string(counter_of(anomaly))] = {tally.count, tally.first_detail};
}

inline void from_json(const nlohmann::json& json, Diagnostics& diagnostics) {
  for (const auto& item : json.items()) {
    if (const auto anomaly = anomaly_named(item.key()))
      diagnostics.note(*anomaly, item.value().at(1).get<std::string>(),
                       item.value().at(0).get<std::int64_t>());
  }
}

inline void to_json(nlohmann::json& json, All all) { json = all.holds; }
inline void from_json(const nlohmann::json& json, All& all) { all.holds = json.get<bool>(); }

// NOLINTBEGIN(readability-identifier-naming,performance-unnecessary-copy-initialization): the library's macro
KPROF_STORE(SlowStep, step, length, length_of_all, cause, excess, culprit)
KPROF_STORE(Window, process, device, step, phase, is_warm_up, is_slow, is_cut_off, lost_launches, is_steady,
            length, time, collectives, collective_duration, peak_allocated, peak_reserved, rounds,
            has_first_collective, has_host_collectives, prefill_tokens, decode_tokens, speculates)
KPROF_STORE(Peaks, fp64, fp32, fp64_tensor, fp32_tensor, tf32, fp16, bf16, fp8, int8, fp4, memory)
namespace advice {
KPROF_STORE(Finding, rule, subject, title, evidence, change, module, source, range, stake)
}
KPROF_STORE(Provenance, start, end, command_start, first_step, last_step, device, launches, duration)
// NOLINTEND(readability-identifier-naming,performance-unnecessary-copy-initialization)

void store(nlohmann::json& object, const std::string& name, const auto& field) { object[name] = field; }
void restore(const nlohmann::json& object, const std::string& name, auto& field) {
  if (const auto stored = object.find(name); stored != object.end()) stored->get_to(field);
}

template <HasFields Value>
std::string name_of_field(std::size_t index) {
  static const std::vector<std::string_view> names = split(Value::field_names, ',');
  return std::string(trim(names[index]));
}

/// Each sum is a field of the totals.
inline void store(nlohmann::json& object, const std::string& /*name*/, const Sums& sums) {
  for (std::size_t i = 0; i < Sums::count; ++i) {
    const std::string name(sum_terms::all[i].name);
    if (sums.values[i] != 0 || !sum_terms::all[i].is_rare) object[name] = sums.values[i];
    if (sums.is_partial[i]) object["partial"][name] = true;
  }
}
inline void restore(const nlohmann::json& object, const std::string& /*name*/, Sums& sums) {
  for (std::size_t i = 0; i < Sums::count; ++i) {
    const std::string name(sum_terms::all[i].name);
    restore(object, name, sums.values[i]);
    sums.is_partial[i] = (!object.contains(name) && !sum_terms::all[i].is_rare) ||
                         (object.contains("partial") && object["partial"].contains(name));
  }
}

template <HasFields Value>
void to_json(nlohmann::json& json, const Value& value) {
  for_each_field(value, [&](const auto& field, auto i) { store(json, name_of_field<Value>(i), field); });
}
template <HasFields Value>
void from_json(const nlohmann::json& json, Value& value) {
  json.get_ref<const nlohmann::json::object_t&>();  // throws for anything else
  for_each_field(value, [&](auto& field, auto i) { restore(json, name_of_field<Value>(i), field); });
}

namespace replay {
using kprof::from_json;
using kprof::to_json;
}  // namespace replay

// These are stored as the container that they wrap.
// NOLINTBEGIN(bugprone-macro-parentheses): Type is a type
#define KPROF_STORE_AS(Type, member)                                                    \
  inline void to_json(nlohmann::json& json, const Type& value) { json = value.member; } \
  inline void from_json(const nlohmann::json& json, Type& value) { json.get_to(value.member); }
// NOLINTEND(bugprone-macro-parentheses)
KPROF_STORE_AS(Replays, stored)
KPROF_STORE_AS(DeviceCounts, by_model)
KPROF_STORE_AS(IdleTimes, by_name)
KPROF_STORE_AS(Findings, all)
KPROF_STORE_AS(StepCosts, by_name)
KPROF_STORE_AS(Memory, devices)

inline void to_json(nlohmann::json& json, const ModuleTree& tree) {
  json = nlohmann::json::array();
  for (const ModuleTree::Node& node : tree.nodes())
    json.push_back({{"path", node.path}, {"totals", node.totals}});
}
inline void from_json(const nlohmann::json& json, ModuleTree& tree) {
  for (const nlohmann::json& node : json)
    tree.merge(node.at("path").get<std::string>(), node.at("totals").get<RunningTotals>());
}

}  // namespace kprof

#undef KPROF_STORE_AS

#undef KPROF_STORE
#undef KPROF_STORE_ENUM
