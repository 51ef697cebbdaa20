// kprof-writer: libkprof.so starts one for each process that it records. As a process of its own it keeps
// SQLite out of the recorded program, and can finish the file when that program is killed.

#include <fmt/core.h>
#include <unistd.h>

#include <span>

#include "core/text.h"
#include "record/common/clock.h"
#include "record/common/file_names.h"
#include "record/common/messages.h"
#include "record/common/settings.h"
#include "record/writer/inbox.h"
#include "record/writer/output_file.h"
#include "record/writer/recording_writer.h"

namespace kprof::record {
namespace {

namespace fs = std::filesystem;
namespace property = recording::property;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto commit_period = 1s;
constexpr auto brief_reader_patience = 2s;
constexpr auto reader_patience = 10min;

struct Job {
  OutputRequest output;
  std::int64_t max_bytes;
  int channel;
};

Job parse_job(std::span<char*> words) {
  if (words.size() != 9) throw UsageError("kprof-writer is only for libkprof.so to start");
  const auto rank = parse_number<std::int64_t>(words[5]);
  const auto world_size = parse_number<std::int64_t>(words[6]);
  return {.output = {.path = words[1],
                     .force = words[2][0] == '1',
                     .run = words[4],
                     .rank = rank && world_size ? std::optional(Rank{*rank, *world_size}) : std::nullopt,
                     .is_provisional = world_size > 1 && words[7][0] == '1'},
          .max_bytes = parse_number<std::int64_t>(words[3]).value_or(0),
          .channel = parse_number<int>(words[8]).value_or(-1)};
}

/// Of the environment, which can hold secrets, nothing else is stored.
void describe_process(RecordingWriter& writer, int pid, std::optional<Rank> job) {
  writer.set_property(property::recorder_version, KPROF_VERSION);
  writer.set_property(property::pid, std::to_string(pid));
  if (job) writer.set_rank(*job);
  if (const std::string_view devices = environment_value("CUDA_VISIBLE_DEVICES"); !devices.empty())
    writer.set_property(property::visible_devices, devices);
}

void copy_events(Channel& channel, RecordingWriter& writer) {
  Inbox inbox(channel);
  Clock::time_point next_commit;
  while (writer.stop_reason().empty() && !writer.is_discarded()) {
    const std::optional<std::string> events = inbox.take();
    if (!events) return;
    writer.write(*events);
    if (Clock::now() >= next_commit && writer.commit()) next_commit = Clock::now() + commit_period;
  }
}

/// The recorded process waits for this as it exits, but need not wait out a long query.
void commit_at_last(Channel& channel, RecordingWriter& writer, const fs::path& path) {
  const auto commit = [&] { return writer.commit(); };
  if (wait_for(brief_reader_patience, 20ms, commit)) return;
  warn(fmt::format("another program is reading {}; it will be finished if that ends within {} minutes",
                   path.string(), reader_patience.count()));
  channel.writer_state() = Channel::WriterState::awaits_reader;
  if (!wait_for(reader_patience, 20ms, commit)) throw FileError("another program keeps it locked");
}

struct Outcome {
  std::int64_t launches;
  std::int64_t ranges;
  bool is_capped;
  std::optional<Rank> rank;
};

void tell_outcome(const Outcome& outcome, const fs::path& path) {
  if (outcome.is_capped) {
    warn(fmt::format("{} has reached its size cap, so recording has stopped; see --max-size", path.string()));
    return;
  }
  tell(fmt::format("recorded {} GPU launches and {} ops and ranges in {}", outcome.launches, outcome.ranges,
                   path.string()));
}

/// Nothing if the file is not wanted.
std::optional<Outcome> record(Channel& channel, const fs::path& path, const Job& job) try {
  RecordingWriter writer(path, job.max_bytes);
  describe_process(writer, channel.creator(), job.output.rank);
  channel.writer_state() = Channel::WriterState::running;
  copy_events(channel, writer);
  channel.writer_state() = Channel::WriterState::stopped;
  if (writer.is_discarded()) return std::nullopt;
  writer.finish();
  commit_at_last(channel, writer, path);
  return Outcome{writer.launches(), writer.ranges(), writer.stop_reason() == recording::stop_reason::size_cap,
                 writer.rank()};
} catch (const FileError& error) {
  throw FileError("cannot write {}: {}", path.string(), error.what());
}

/// The program's pipes and sockets must close when it closes them. glibc has closefrom only from 2.34.
void close_inherited_files() {
  const std::vector<fs::path> files(fs::directory_iterator("/proc/self/fd"), {});
  for (const fs::path& file : files) {
    const int number = parse_number<int>(file.filename().native()).value_or(0);
    if (number > STDERR_FILENO) close(number);
  }
}

void run(const Job& job) {
  Channel channel(job.channel);
  try {
    fs::path path = create_recording(job.output, channel.creator());
    const std::optional<Outcome> outcome = record(channel, path, job);
    if (!outcome) return void(fs::remove(path));
    // A rank that came after the first op names the file only now: SQLite cannot write one that has been
    // moved.
    OutputRequest output = job.output;
    output.rank = outcome->rank;
    output.is_provisional = false;
    if (job.output.is_provisional ||
        preferred_name(output.path, output.rank) != preferred_name(output.path, job.output.rank))
      path = rename_recording(path, output, channel.creator());
    tell_outcome(*outcome, path);
  } catch (const std::exception& error) {
    warn(fmt::format("{}; the program goes on without being recorded", error.what()));
    channel.writer_state() = Channel::WriterState::stopped;
  }
}

}  // namespace
}  // namespace kprof::record

// Every signal stays blocked, as it was at the start. One that is sent to the whole job, or SIGXFSZ, would
// end this process before it had saved the program's last moments.
int main(int argc, char** argv) try {
  kprof::record::close_inherited_files();
  kprof::record::run(kprof::record::parse_job({argv, static_cast<std::size_t>(argc)}));
  return 0;
} catch (const std::exception& error) {
  kprof::record::warn(error.what());
  return 1;
}
