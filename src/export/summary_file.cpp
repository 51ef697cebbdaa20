#include "export/summary_file.h"

#include <zstd.h>

#include <algorithm>
#include <memory>
#include <new>

#include "core/file.h"
#include "core/json_scan.h"
#include "export/digest_json.h"
#include "export/summary_upgrade.h"
#include "parsers/record_limits.h"
#include "reports/pages/summary.h"
#include "reports/tables/views.h"

namespace kprof {
namespace {

using Json = nlohmann::json;

constexpr std::string_view magic = "kprof summary ";
constexpr std::uint64_t format_version = 2;
constexpr std::size_t max_json_bytes = std::size_t{1} << 30;

Json json_of(const Cell& cell) {
  if (const auto* integer = std::get_if<Total>(&cell))
    return static_cast<std::int64_t>(*integer);  // one launch's, so it fits
  if (const auto* real = std::get_if<double>(&cell)) return *real;
  if (const auto* triple = std::get_if<Triple>(&cell)) return *triple;
  return is_empty(cell) ? Json() : Json(plain_text(cell));
}

/// Text is borrowed.
Cell cell_of(const Json& json) {
  if (json.is_number_integer()) return Total{json.get<std::int64_t>()};
  if (json.is_number()) return json.get<double>();
  if (json.is_array()) return json.get<Triple>();
  return json.is_null() ? Cell() : std::string_view(json.get_ref<const std::string&>());
}

Json json_of(const Grouping& grouping) {
  Json groups = Json::array();
  for (const Grouping::Group& group : grouping.groups()) {
    Json cells = Json::object();
    for (std::size_t i = 0; i < group.cells.size(); ++i) {
      if (!is_empty(group.cells[i]))
        cells[std::string(grouping.attributes()[i].name)] = json_of(group.cells[i]);
    }
    groups.push_back({{"cells", std::move(cells)}, {"totals", group.totals}});
  }
  return groups;
}

void read_groups(const Json& groups, Grouping& grouping) {
  std::vector<Cell> cells;
  for (const Json& group : groups) {
    cells.clear();
    for (const Attribute& attribute : grouping.attributes()) {
      const auto stored = group.at("cells").find(attribute.name);
      cells.push_back(stored == group.at("cells").end() ? Cell() : cell_of(*stored));
    }
    grouping.merge(cells, group.at("totals").get<RunningTotals>());
  }
}

Json json_of(const Digest& digest) {
  Json json = static_cast<const DigestParts&>(digest);
  json["files"] = digest.files;
  json["duration"] = digest.duration;
  for (const auto& [name, grouping] : digest.groupings) {
    if (!grouping.is_partial) json["groupings"][std::string(name)] = json_of(grouping);
  }
  return json;
}

Digest digest_of(const Json& json) {
  Digest digest(summary_file_needs());
  from_json<DigestParts>(json, digest);
  json.at("files").get_to(digest.files);
  digest.duration = json.at("duration").get<Total>();
  for (auto& [name, grouping] : digest.groupings) {
    grouping.is_partial = !json.at("groupings").contains(name);
    if (!grouping.is_partial) read_groups(json.at("groupings").at(name), grouping);
  }
  return digest;
}

std::string compressed(std::string_view text) {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::string frame(ZSTD_compressBound(text.size()), '\0');
  const std::size_t size =
      ZSTD_compress2(context.get(), frame.data(), frame.size(), text.data(), text.size());
  if (ZSTD_isError(size) != 0) throw std::bad_alloc();  // there is room for any result
  frame.resize(size);
  return frame;
}

std::string decompressed(std::string_view frame) {
  const unsigned long long size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  const bool is_known = size < ZSTD_CONTENTSIZE_ERROR;
  if (is_known && (size > max_json_bytes || expands_too_much(frame.size(), size))) {
    throw FileError(
        "it is a summary that is damaged, or unpacks to more than the limit of 1 GiB or {} times its size",
        max_expansion);
  }
  std::string text(is_known ? size : 0, '\0');
  if (!is_known || ZSTD_decompress(text.data(), text.size(), frame.data(), frame.size()) != size)
    throw FileError("it is a summary that is damaged or cut short");
  check_json_nesting(text);
  return text;
}

}  // namespace

Needs summary_file_needs() {
  Needs needs = with_all_views(summary_needs());
  needs.parts.insert(typeid(StepCosts));

  return needs;
}

void write_summary_file(const Digest& digest, std::ostream& out) {
  out << magic << format_version << '\n' << compressed(json_text(json_of(digest)));
}

bool is_summary_file(const std::filesystem::path& path) { return head_of(path).starts_with(magic); }

Digest read_summary_file(const std::filesystem::path& path) try {
  InputFile file(path);
  if (file.size() > max_json_bytes) throw FileError("it is a summary larger than the limit of 1 GiB");
  std::string content;
  file.read_beyond(content, max_json_bytes);
  const std::string_view line = std::string_view(content).substr(0, content.find('\n'));
  const auto version = parse_number<std::uint64_t>(line.substr(std::min(magic.size(), line.size())));
  if (!version) throw FileError("it is a summary that is damaged");
  if (*version == 0 || *version > format_version)
    throw FileError("it is a summary in format version {}, and this kprof reads up to version {}", *version,
                    format_version);
  Json json =
      Json::parse(decompressed(std::string_view(content).substr(std::min(line.size() + 1, content.size()))));
  upgrade_summary(json, *version);
  return digest_of(json);
} catch (const Json::exception&) {
  throw FileError("it is a summary that is damaged");
}

}  // namespace kprof
