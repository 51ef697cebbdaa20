#include <zstd.h>

#include <cstdlib>
#include <fstream>

#include "bench/tuning_table.h"
#include "core/scratch_folder.h"
#include "core/text.h"
#include "export/summary_file.h"
#include "tests/fuzz/targets.h"
#include "tests/fuzz/uses.h"

namespace kprof::fuzz {
namespace {

void use_tuning_table(std::string_view text, const std::filesystem::path& file) {
  std::ofstream(file) << text;
  setenv("KPROF_TUNING_TABLE", file.c_str(), 1);  // NOLINT(concurrency-mt-unsafe): there is one thread
  std::string warnings;
  bench::TuningTable table([&](const std::string& warning) { warnings += warning; });
  const bench::TuningKey key;
  table.store(key, {.schedule = to_text(gen::Schedule())});
  if (!warnings.empty()) throw Error("{}", warnings);
  expect(table.find(key, {gen::Candidate()}, false).has_value(), "what is stored is found");
}

/// The JSON is compressed here, since a checksum would stop every change to the file itself. A field that
/// only format 1 has chooses that format.
void use_summary(std::string_view json, const std::filesystem::path& file) {
  std::string frame(ZSTD_compressBound(json.size()), '\0');
  frame.resize(ZSTD_compress(frame.data(), frame.size(), json.data(), json.size(), 1));
  std::ofstream(file) << "kprof summary " << (contains(json, "duration_by_kernel") ? 1 : 2) << '\n' << frame;
  static const Needs needs = summary_file_needs();
  Digest digest(needs);
  digest.merge(read_summary_file(file));
  digest.merge(read_summary_file(file));
  print_reports(digest);
}

}  // namespace

void stored(std::string_view text) {
  const ScratchFolder folder;
  (contains(text, "kprof_tuning_table") ? use_tuning_table : use_summary)(text, folder.path() / "file");
}

}  // namespace kprof::fuzz
