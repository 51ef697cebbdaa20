#include "cli/launch_rows.h"

#include <algorithm>
#include <fstream>
#include <memory>
#include <sstream>

#include "cli/terminal.h"
#include "core/scratch_folder.h"
#include "reports/tables/kept_rows.h"
#include "reports/tables/views.h"

namespace kprof {
namespace {

constexpr std::size_t rows_in_a_batch = 10'000;

/// Holds back text that may have to be forgotten: a little in memory, and more in a temporary file.
class Spool {
 public:
  std::stringstream recent;

  void spill_if_large() {
    constexpr std::streamoff most_bytes_in_memory = 16 << 20;
    if (recent.tellp() < most_bytes_in_memory) return;
    // The folder goes at once, so that nothing is left if kprof is stopped.
    if (!file_.is_open())
      file_.open(ScratchFolder().path() / "rows", std::ios::in | std::ios::out | std::ios::trunc);
    if (!(file_ << recent.view() << std::flush))
      throw FileError("cannot keep the rows in a temporary folder (see TMPDIR)");
    recent.str("");
  }

  void copy_to(std::ostream& out) {
    if (file_.is_open()) out << file_.seekg(0).rdbuf();
    out << recent.view();
  }

 private:
  std::fstream file_;
};

void each_batch(const LaunchRows& job, const std::function<void(const Table&)>& use,
                const std::function<void()>& forget) {
  ProgressLine progress(job.files, job.loader);
  const auto add = [&](const Source& source) {
    if (job.files.size() == 1) progress.wipe();
    job.inspect(source);
    const std::vector<LaunchRef> launches = job.filter.select_in_order(source);
    for (std::size_t i = 0; i < launches.size(); i += rows_in_a_batch)
      use(table_of_launches(std::span(launches).subspan(i, std::min(rows_in_a_batch, launches.size() - i))));
  };
  job.loader.each_source(job.files, job.filter, add, forget);
}

void print_kept(const LaunchRows& job, const Output& output) {
  const Schema& schema = find_view("launch").schema;
  KeptRows kept(schema, job.query);
  each_batch(job, [&](const Table& batch) { kept.add(batch); }, [&] { kept = KeptRows(schema, job.query); });
  Table table = kept.table();
  job.complete(table, table.row_count);
  output.write([&](std::ostream& out) { job.format.print(table, job.screen, out); });
}

/// Among several files, the rows wait until it is known which files are of the latest run.
void print_streamed(const LaunchRows& job, std::ostream& out) {
  std::optional<Spool> spool;
  std::unique_ptr<RowStream> stream;
  const auto start = [&] { stream = job.format.stream(job.files.size() > 1 ? spool.emplace().recent : out); };
  const auto add = [&](const Table& batch) {
    Query rest = job.query;
    rest.top -= stream->row_count();
    stream->add(select(rest, batch));
    if (spool) spool->spill_if_large();
  };
  start();
  each_batch(job, add, start);
  Table last = select(job.query, table_of_launches({}));
  job.complete(last, stream->row_count());
  stream->finish(last);
  if (spool) spool->copy_to(out);
}

}  // namespace

void LaunchRows::print(const Output& output) const {
  if (query.is_reordered || !format.stream) return print_kept(*this, output);
  output.write([&](std::ostream& out) { print_streamed(*this, out); });
}

}  // namespace kprof
