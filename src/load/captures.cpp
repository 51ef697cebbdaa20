#include "load/captures.h"

#include <algorithm>

#include "core/error.h"
#include "core/lists.h"
#include "core/text.h"
#include "load/sources.h"
#include "parsers/read_trace.h"

namespace kprof {
namespace {

namespace fs = std::filesystem;

/// As in "bs_32_rank0.json.gz" and "graph_capture_rank_0.177.pt.trace.json.gz".
std::optional<std::int64_t> rank_in_name(const fs::path& file) {
  const std::string name = file.filename();
  std::string_view rest = std::string_view(name).substr(std::min(name.rfind("rank"), name.size()));
  if (!consume_prefix(rest, "rank")) return std::nullopt;
  consume_prefix(rest, "_");
  return parse_number<std::int64_t>(rest.substr(0, rest.find_first_not_of("0123456789")));
}

/// The items of a rank, or all if it has none: ranks mostly capture the same.
template <typename Item>
void keep_rank(std::vector<Item>& items, std::optional<std::int64_t> rank, auto rank_of) {
  const auto is_its_own = [&](const Item& item) { return std::invoke(rank_of, item) == rank; };
  if (rank && std::ranges::any_of(items, is_its_own)) std::erase_if(items, std::not_fn(is_its_own));
}

/// A folder is listed for every rank, so its files are not looked into.
std::vector<Input> files_of_captures(const fs::path& path) {
  if (!fs::is_directory(path)) return list_files({path});
  return transformed(files_below(path), [](const fs::path& file) { return Input{.path = file}; });
}

/// A folder also holds the engine's notes, which are no traces.
std::vector<Trace> read_captures(const std::vector<fs::path>& paths, bool were_asked_for, unsigned threads,
                                 std::optional<std::int64_t> rank) {
  std::vector<Trace> traces;
  for (const fs::path& path : paths) {
    std::vector<Input> files = files_of_captures(path);
    const bool is_folder = files.front().path != path;
    keep_rank(files, rank, [](const Input& file) { return rank_in_name(file.path); });
    std::string fault;
    for (const Input& file : files) {
      try {
        if (!file.fault.empty()) throw FileError("{}", file.fault);
        std::ranges::move(read_traces(file.path, {}, threads), std::back_inserter(traces));
      } catch (const FileError& error) {
        fault = fmt::format("{}: {}", file.shown.string(), as_shown(error, file));
      }
    }
    if (were_asked_for && !fault.empty() && (!is_folder || traces.empty()))
      throw FileError("--capture {}", fault);
  }
  keep_rank(traces, rank, &Trace::rank);
  return traces;
}

}  // namespace

Captures captures_for(const Knowledge& knowledge, const fs::path& folder, unsigned threads) {
  const bool were_asked_for = !knowledge.captures.empty();
  if (!were_asked_for && folder.empty()) return {};
  return {std::bind_front(read_captures, were_asked_for ? knowledge.captures : std::vector{folder},
                          were_asked_for, threads),
          were_asked_for};
}

}  // namespace kprof
