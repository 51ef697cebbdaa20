#pragma once

#include "load/sources.h"
#include "parsers/sqlite/long_recording.h"

namespace kprof {

class CounterJoin;

/// How many rows of a table make a stretch, under a limit on memory.
std::int64_t stretch_rows(std::uint64_t memory_bytes);

/// Does for a long recording what `read_sources` does, one stretch at a time. analysis/stretch.h has the
/// idea.
///
/// Two things are known only at the end: which steps are steady, and which advice is worth giving. So each
/// stretch is added to the digest on a guess, and the few whose guess was wrong are read again.
void read_stretches(LongRecording& recording, const Input& file, const Reading& reading,
                    const SourceSink& sink, const CounterJoin* counters = nullptr);

}  // namespace kprof
