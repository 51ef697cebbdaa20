#include "export/summary_file.h"

#include <zstd.h>

#include <algorithm>
#include <memory>
#include <new>
#include <numeric>

#include "core/file.h"
#include "core/json_scan.h"
#include "core/lists.h"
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

Json json_of(const Grouping& grouping, const Grouping::Group& group) {
  Json cells = Json::object();
  for (std::size_t i = 0; i < group.cells.size(); ++i) {
    if (!is_empty(group.cells[i]))
      cells[std::string(grouping.attributes()[i].name)] = json_of(group.cells[i]);
  }
  return {{"cells", std::move(cells)}, {"totals", group.totals}};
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

/// In pieces, with one for each group, since a tree of JSON takes many times the memory of its text.
std::vector<std::string> text_of(const Digest& digest) {
  Json rest = static_cast<const DigestParts&>(digest);
  rest["files"] = digest.files;
  rest["duration"] = digest.duration;
  std::vector text{json_text(std::exchange(rest, {}))};
  text.back().back() = ',';
  text.emplace_back(R"("groupings":{)");
  const auto comma = [&] { return text.back().ends_with('{') || text.back().ends_with('[') ? "" : ","; };
  for (const auto& [name, grouping] : digest.groupings) {
    if (grouping.is_partial) continue;
    text.push_back(fmt::format(R"({}"{}":[)", comma(), name));
    for (const Grouping::Group& group : grouping.groups())
      text.push_back(comma() + json_text(json_of(grouping, group)));
    text.emplace_back("]");
  }
  text.emplace_back("}}");
  return text;
}

Digest digest_of(const Json& json) {
  Digest digest(summary_file_needs());
  kprof::from_json<DigestParts>(json, digest);
  if (!digest.replays.is_sound()) throw FileError("it is a summary that is damaged");
  json.at("files").get_to(digest.files);
  digest.duration = json.at("duration").get<Total>();
  for (auto& [name, grouping] : digest.groupings) {
    grouping.is_partial = !json.at("groupings").contains(name);
    if (!grouping.is_partial) read_groups(json.at("groupings").at(name), grouping);
  }
  return digest;
}

void write_compressed(const std::vector<std::string>& text, std::ostream& out) {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  const std::vector<std::size_t> sizes = transformed(text, &std::string::size);
  const std::size_t size = std::reduce(sizes.begin(), sizes.end());
  if (size > max_json_bytes)
    throw FileError(
        "the summary would unpack to more than the limit of 1 GiB; choose fewer steps with --step");
  ZSTD_CCtx_setPledgedSrcSize(context.get(), size);
  std::string buffer(ZSTD_CStreamOutSize(), '\0');
  for (const std::string& piece : text) {
    const ZSTD_EndDirective next = &piece == &text.back() ? ZSTD_e_end : ZSTD_e_continue;
    ZSTD_inBuffer unread{piece.data(), piece.size(), 0};
    for (std::size_t unwritten = 0; unread.pos < unread.size || (next == ZSTD_e_end && unwritten > 0);) {
      ZSTD_outBuffer packed{buffer.data(), buffer.size(), 0};
      unwritten = ZSTD_compressStream2(context.get(), &packed, &unread, next);
      if (ZSTD_isError(unwritten) != 0) throw std::bad_alloc();  // nothing else can go wrong
      out << std::string_view(buffer).substr(0, packed.pos);
    }
  }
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
  needs.replay.has_path = true;
  return needs;
}

void write_summary_file(const Digest& digest, std::ostream& out) {
  write_compressed(text_of(digest), out << magic << format_version << '\n');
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
