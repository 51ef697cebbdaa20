#include "load/counters.h"

#include <algorithm>

#include "parsers/read_trace.h"

namespace kprof {

std::shared_ptr<const Trace> read_counters(const std::filesystem::path& path,
                                           const std::function<void(const Warning&)>& warn) try {
  auto counters = std::make_shared<const Trace>(std::move(read_traces(path, {}, 1).front()));
  const auto tells_work = [](const Measurement& m) {
    return m.scalar_flops != absent || m.dram_bytes != absent;
  };
  if (std::ranges::none_of(counters->measurements, tells_work)) {
    throw FileError(
        "read as {} output, it has the counters for neither FLOPs nor DRAM bytes; see docs/counters.md",
        counters->format);
  }
  for (const Warning& warning : counters->diagnostics.warnings(name_of_input(path))) warn(warning);
  return counters;
} catch (const FileError& error) {
  throw FileError("--counters {}: {}", name_of_input(path), error.what());
}

void join_counters(const Trace& counters, Analysis& analysis) {
  CounterJoin join(counters);
  join.see(analysis);
  join.fit();
  join.attach(analysis);
}

CounterJoin counters_fitted_to(const Input& file, const Reading& reading) {
  CounterJoin join(*reading.knowledge.counters);
  Knowledge knowledge = reading.knowledge;
  knowledge.counters.reset();
  read_sources(file, {knowledge, reading.memory_bytes, reading.threads, reading.progress},
               {.add = [&](Source& stretch) { join.see(stretch.analysis); }});
  naming_errors(file, [&] { join.fit(); });
  return join;
}

}  // namespace kprof
