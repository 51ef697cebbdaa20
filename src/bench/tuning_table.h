#pragma once

#include <filesystem>
#include <optional>

#include "gen/kernel.h"

namespace kprof::bench {

struct TuningKey {
  std::string op;
  std::string params;
  std::string definition;  ///< A fingerprint of the IR, which changes with the op's text.
  std::string target;
  int threads = 0;  ///< 0 on a GPU.
  std::string device;

  TuningKey() = default;
  TuningKey(const gen::Program& program, const gen::Target& for_target, std::string device_name);
  bool operator==(const TuningKey&) const = default;
};

struct Tuned {
  std::string schedule;
  double ns = 0;
  int candidates = 0;
  bool is_complete = true;  ///< False if tuning was interrupted.
};

using TuningEntries = std::vector<std::pair<TuningKey, Tuned>>;

/// Throws Error for another version, and the JSON library's exceptions for damage.
TuningEntries parse_tuning_table(std::string_view text);

/// The text of shipped_tuning.json, which holds schedules that were tuned on common devices.
std::string_view shipped_tuning_table();

/// The best schedules found so far, in a JSON file that several runs can update at once. Trouble with that
/// file never stops a run: it is told to `warn`. Where the file has no entry, the shipped table serves.
class TuningTable {
 public:
  using Warn = std::function<void(const std::string&)>;

  /// KPROF_TUNING_TABLE, or else tuning.json in the cache folder.
  static std::filesystem::path file();

  explicit TuningTable(Warn warn, std::string_view shipped = shipped_tuning_table());

  struct Found {
    std::size_t candidate = 0;
    bool is_complete = false;  ///< The user has tuned it to the end.
  };
  /// The entry's place among `legal`. One whose schedule is not there is warned of. If the key's own device
  /// has none, the latest for another may serve.
  std::optional<Found> find(const TuningKey& key, const gen::Candidates& legal, bool takes_other_devices);
  /// Whether any device of the key's target has an entry.
  bool has(const TuningKey& key);
  /// The parameters that an op of this name has entries for.
  std::vector<std::string> params_of(std::string_view op);
  void store(const TuningKey& key, const Tuned& tuned);

 private:
  TuningEntries read();
  TuningEntries read_with_shipped();
  void give_up(const std::string& why);

  std::filesystem::path path_;  // empty once it has proved unusable
  Warn warn_;
  TuningEntries shipped_;
};

}  // namespace kprof::bench
