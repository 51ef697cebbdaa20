#include "bench/tuning_table.h"

#include <fmt/ranges.h>
#include <sys/file.h>

#include "core/file.h"
#include "core/json.h"
#include "core/json_scan.h"
#include "core/lists.h"
#include "os/code_cache.h"
#include "os/environment.h"
#include "os/files.h"

namespace kprof::bench {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr int format_version = 1;
constexpr const char* version_key = "kprof_tuning_table";

std::pair<TuningKey, Tuned> entry_of(const Json& json) {
  TuningKey key;
  json.at("op").get_to(key.op);
  json.at("params").get_to(key.params);
  json.at("target").get_to(key.target);
  json.at("threads").get_to(key.threads);
  json.at("device").get_to(key.device);
  json.at("definition").get_to(key.definition);
  return {key, {json.at("schedule"), json.at("ns"), json.at("candidates"), json.at("complete")}};
}

Json json_of(const TuningKey& key, const Tuned& tuned) {
  return {{"op", key.op},
          {"params", key.params},
          {"target", key.target},
          {"threads", key.threads},
          {"device", key.device},
          {"schedule", tuned.schedule},
          {"ns", std::llround(tuned.ns)},
          {"candidates", tuned.candidates},
          {"complete", tuned.is_complete},
          {"definition", key.definition}};
}

fs::path unused_name(const fs::path& path) {
  std::error_code missing;
  fs::path name = path.string() + ".damaged";
  for (int number = 2; fs::exists(name, missing); ++number)
    name = fmt::format("{}.damaged{}", path.string(), number);
  return name;
}

/// If the key's own device has no entry, the latest for another may serve.
std::optional<Tuned> look_up(TuningEntries entries, const TuningKey& key, bool takes_other_devices) {
  std::optional<Tuned> latest;
  for (auto& [own, tuned] : entries) {
    const bool is_same_device = std::exchange(own.device, key.device) == key.device;
    if (own != key || !(is_same_device || takes_other_devices)) continue;
    latest = tuned;
    if (is_same_device) break;
  }
  return latest;
}

std::optional<std::size_t> place_among(const gen::Candidates& legal, const std::string& schedule) {
  const auto found =
      std::ranges::find(legal, schedule, [](const gen::Candidate& each) { return to_text(each.schedule); });
  return found == legal.end() ? std::nullopt : std::optional<std::size_t>(found - legal.begin());
}

}  // namespace

TuningEntries parse_tuning_table(std::string_view text) {
  check_json_nesting(text);
  const Json json = Json::parse(text);
  if (const int version = json.at(version_key); version != format_version)
    throw Error("it has version {}, and this kprof reads version {}", version, format_version);
  return transformed(json.at("entries").get_ref<const Json::array_t&>(), entry_of);
}

std::string_view shipped_tuning_table() {
  return
#include "shipped_tuning.inc"
      ;
}

TuningKey::TuningKey(const gen::Program& program, const gen::Target& for_target, std::string device_name)
    : op(program.name),
      params(program.params),
      definition(fingerprint(to_text(program)).substr(0, 12)),
      target(for_target.family()),
      threads(for_target.is_gpu() ? 0 : for_target.processors),
      device(std::move(device_name)) {}

fs::path TuningTable::file() {
  const fs::path chosen = environment_value("KPROF_TUNING_TABLE");
  return chosen.empty() && !cache_folder().empty() ? cache_folder() / "tuning.json" : chosen;
}

TuningTable::TuningTable(Warn warn, std::string_view shipped)
    : path_(file()), warn_(std::move(warn)), shipped_(parse_tuning_table(shipped)) {
  std::error_code missing;
  if (fs::exists(path_, missing)) path_ = fs::canonical(path_, missing);  // so that a link is not replaced
  if (fs::exists(path_, missing) && !fs::is_regular_file(path_, missing)) give_up("it is not a file");
}

void TuningTable::give_up(const std::string& why) {
  warn_(fmt::format("the tuning table {} is not used: {}", std::exchange(path_, {}).string(), why));
}

TuningEntries TuningTable::read() try {
  std::error_code missing;
  if (path_.empty() || !fs::exists(path_, missing)) return {};
  const std::string text = read_text_file(path_);
  return text.empty() ? TuningEntries() : parse_tuning_table(text);
} catch (const Json::exception& error) {
  const fs::path aside = unused_name(path_);
  if (std::rename(path_.c_str(), aside.c_str()) == 0) {
    warn_(fmt::format("the tuning table {} is damaged, and was set aside as {}: {}", path_.string(),
                      aside.string(), error.what()));
  } else {
    give_up(fmt::format("it is damaged, and cannot be set aside: {}", last_system_error()));
  }
  return {};
} catch (const Error& error) {
  give_up(error.what());
  return {};
}

TuningEntries TuningTable::read_with_shipped() {
  TuningEntries entries = read();
  append(entries, shipped_);
  return entries;
}

std::optional<TuningTable::Found> TuningTable::find(const TuningKey& key, const gen::Candidates& legal,
                                                    bool takes_other_devices) {
  if (const std::optional<Tuned> own = look_up(read(), key, takes_other_devices)) {
    if (const auto place = place_among(legal, own->schedule)) return Found{*place, own->is_complete};
    warn_(fmt::format("the tuning table's schedule for {} {} is not legal, and is ignored: {}", key.op,
                      key.params, own->schedule));
  }
  // On a device with other processors a shipped schedule may be illegal, which is no fault of the user's.
  const std::optional<Tuned> shipped = look_up(shipped_, key, takes_other_devices);
  const auto place = shipped ? place_among(legal, shipped->schedule) : std::nullopt;
  return place ? std::optional(Found{*place}) : std::nullopt;
}

bool TuningTable::has(const TuningKey& key) { return look_up(read_with_shipped(), key, true).has_value(); }

std::vector<std::string> TuningTable::params_of(std::string_view op) {
  std::vector<std::string> found;
  for (const auto& [key, tuned] : read_with_shipped()) {
    if (key.op == op && std::ranges::count(found, key.params) == 0) found.push_back(key.params);
  }
  return found;
}

void TuningTable::store(const TuningKey& key, const Tuned& tuned) try {
  if (path_.empty()) return;
  std::error_code ignored;
  fs::create_directories(path_.parent_path(), ignored);
  const Descriptor lock(path_.string() + ".lock", O_RDWR | O_CREAT);
  flock(lock.number(), LOCK_EX);
  TuningEntries entries = read();
  if (path_.empty()) return;
  std::erase_if(entries, [&](const auto& entry) { return entry.first == key; });
  entries.emplace_back(key, tuned);

  const auto lines =
      transformed(entries, [](const auto& e) { return json_text(json_of(e.first, e.second)); });
  DraftFile draft(path_);
  write_all(draft.descriptor(), fmt::format("{{\"{}\": {}, \"entries\": [\n  {}\n]}}\n", version_key,
                                            format_version, fmt::join(lines, ",\n  ")));
  draft.replace_target();
} catch (const FileError& error) {
  give_up(error.what());
}

}  // namespace kprof::bench
