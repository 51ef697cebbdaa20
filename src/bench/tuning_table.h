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
  int threads = 0;     ///< 0 on a GPU.
  std::string device;  ///< To look up, it may be empty: then the latest device of that target counts.

  TuningKey() = default;
  TuningKey(const gen::Program& program, const gen::Target& for_target, std::string device_name);
  bool operator==(const TuningKey&) const = default;
};

struct Tuned {
  std::string schedule;
  double ns = 0;
  int candidates = 0;
  bool is_complete = true;  ///< False if tuning was interrupted.

  /// Its place among `legal`. Nothing if another version of kprof wrote a schedule that is not.
  std::optional<std::size_t> find_in(const gen::Candidates& legal) const;
};

/// The best schedules found so far, in a JSON file that several runs can update at once. Trouble with that
/// file never stops a run: it is told to `warn`.
class TuningTable {
 public:
  using Warn = std::function<void(const std::string&)>;

  /// The file is KPROF_TUNING_TABLE, or else tuning.json in the cache folder.
  explicit TuningTable(Warn warn);

  std::optional<Tuned> find(const TuningKey& key);
  void store(const TuningKey& key, const Tuned& tuned);

 private:
  using Entries = std::vector<std::pair<TuningKey, Tuned>>;
  Entries read();
  void give_up(const std::string& why);

  std::filesystem::path path_;  // empty once it has proved unusable
  Warn warn_;
};

}  // namespace kprof::bench
