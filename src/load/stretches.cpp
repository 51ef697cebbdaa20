#include "load/stretches.h"

#include <malloc.h>

#include <algorithm>
#include <deque>

#include "analysis/counters/counter_join.h"
#include "analysis/timeline/steady_steps.h"
#include "core/units.h"
#include "core/wildcards.h"
#include "load/file_windows.h"
#include "load/launch_order.h"

namespace kprof {
namespace {

/// Longer stretches gain little on their margins, and fall out of the cache.
constexpr std::int64_t most_stretch_rows = 100'000;
constexpr std::int64_t least_stretch_rows = 16;
constexpr std::uint64_t bytes_per_row = 2048;
/// An excerpt grows so many times in search of a step to end at, before any place will do.
constexpr std::int64_t most_growth = 4;
/// Digests are kept apart until the guesses have been checked, but no more than about so many.
constexpr std::int64_t most_batches = 24;
/// Each round settles at least one rule of the advice.
constexpr int most_rounds = 16;
/// Fewer unwanted steps than this are read rather than skipped. A skip reads as many before its first step.
constexpr std::ptrdiff_t least_skip = 3;

/// The replay keeps the graphs of the stretches that begin within so many launches of the chosen steps.
constexpr Total most_replayed_launches = 100'000;

/// All that it takes to read a stretch again.
struct Plan {
  Bookmark from;
  Handover before;
  std::int64_t rows = 0;
  bool is_replayed = false;
};

/// Stretches in a row that share a digest.
struct Batch {
  std::size_t first;
  std::size_t end;
  Digest digest;
  std::int64_t rows = 0;
  std::vector<std::pair<WindowId, bool>> taken_for_steady;
};

class StretchReader {
 public:
  StretchReader(LongRecording& recording, const Input& file, const Reading& reading, const SourceSink& sink,
                const CounterJoin* counters)
      : recording_(recording),
        file_(file),
        reading_(reading),
        sink_(sink),
        counters_(counters),
        needs_(sink.needs) {}

  void run() {
    if (!reading_.steps.empty() && needs_.has_shares)
      total_duration_ = named([&] { return recording_.total_duration(); });
    for (std::optional<Plan> plan = Plan{.rows = usual_rows_}; plan;) {
      Source source = read(plans_.emplace_back(*std::move(plan)));
      plan = named([&] { return plan_after(source.analysis); });
      const bool is_followed = plan && plan->before.start == source.analysis.owned.end + 1;
      if (sink_.add) order_.arrange(source, is_followed);
      is_skipping_ |= source.analysis.next && !is_followed;
      take_in(source);
      if (sink_.add) sink_.add(source);
    }
    Digest digest = settle();
    sink_.digested(digest);
  }

 private:
  auto named(auto read) const -> decltype(read()) { return naming_errors(file_, read); }

  /// Takes more rows until they hold a stretch.
  Source read(Plan& plan) {
    for (;; plan.rows *= 2) {
      Trace excerpt = named([&] { return recording_.read(plan.from, plan.rows); });
      if (!step_range_.empty()) excerpt.excerpt->has_step_marks = has_step_range_;
      excerpt.excerpt->is_too_long = plan.rows >= most_growth * usual_rows_;
      if (!std::exchange(is_previewed_, true) && sink_.preview) sink_.preview({&excerpt, 1});
      if (auto analysis =
              named([&] { return analyse_stretch(std::move(excerpt), reading_.knowledge, plan.before); })) {
        if (counters_) counters_->attach(*analysis);
        return {file_.name, *std::move(analysis)};
      }
    }
  }

  /// Margins are read twice, so they should be a small part of an excerpt.
  std::int64_t rows_after(const Analysis& analysis) const {
    const std::int64_t rows = plans_.back().rows;
    const double own = share_of(analysis.own_work.launches, analysis.launches.size());
    if (own < (rows < 2 * usual_rows_ ? 0.8 : 0.5)) return 2 * rows;
    return own > 0.95 ? std::max(rows / 2, usual_rows_) : rows;
  }

  /// Nothing if no later step is wanted.
  std::optional<Plan> plan_after(const Analysis& analysis) {
    if (!analysis.next) return std::nullopt;
    const Handover& next = *analysis.next;
    Plan plan{recording_.bookmark_at(next.margin_start), next, rows_after(analysis)};
    plan.from.counted_until = next.start;
    if (reading_.steps.empty() || (needs_.has_shares && !total_duration_) || next.step == absent) return plan;

    std::optional<std::int64_t> wanted;
    for (const NumberRange range : reading_.steps) {
      if (range.last >= next.step)
        wanted = std::min(std::max(range.first, next.step), wanted.value_or(INT64_MAX));
    }
    if (wanted && analysis.memory && needs_.parts.contains(typeid(Memory)))
      return plan;  // blocks outlive steps
    return wanted ? skipping_to(*wanted, std::move(plan)) : std::optional<Plan>();
  }

  /// The recorder's own list of steps tells where one is, if it numbers them as the analysis has so far.
  Plan skipping_to(std::int64_t wanted, Plan plan) {
    using Step = RecordingIndex::Step;
    const std::vector<Step>& steps = recording_.index().steps;
    if (!step_range_.empty() ||
        std::ranges::adjacent_find(steps, std::greater_equal(), &Step::number) != steps.end())
      return plan;
    const auto here = std::ranges::lower_bound(steps, plan.before.step, {}, &Step::number);
    if (here == steps.end() || here->number != plan.before.step || here->start != plan.before.start)
      return plan;

    const auto there = std::min(std::ranges::lower_bound(steps, wanted, {}, &Step::number), steps.end() - 1);
    if (there - here <= least_skip) return plan;
    const Step& margin = *(there - least_skip);
    return {recording_.seek(margin.start),
            {margin.start, there->start, there->number, StepAnchor{margin.end - 1, margin.number},
             plan.before.most_lead},
            plan.rows};
  }

  void take_in(Source& source) {
    const Analysis& analysis = source.analysis;
    const std::size_t stretch = plans_.size() - 1;
    windows_.add(analysis, stretch);
    launch_count_ += static_cast<std::int64_t>(source.own_launch_count());
    windows_.number(source, stretch);
    facts_ = {!recording_.index().whole.has_gpu_work, analysis.trace.rank.has_value()};
    diagnostics_ = analysis.trace.diagnostics;
    for (const auto& [anomaly, tally] : analysis.diagnostics.tallies()) {
      if (const std::int64_t count = tally.count - diagnostics_.count(anomaly); count > 0)
        found_.note(anomaly, tally.first_detail, count);
    }

    // The first stretch has the warm-up, and so is nearly always read again.
    if (batches_.size() < 2 || batches_.back().rows * most_batches >= recording_.row_count())
      batches_.push_back({stretch, stretch, Digest(needs_)});
    Batch& batch = batches_.back();
    ++batch.end;
    batch.rows += plans_.back().rows;
    for (const WindowId id : analysis.windows.ids()) {
      if (!analysis.windows[id].is_margin)
        batch.taken_for_steady.emplace_back(source.file_windows[id], analysis.windows[id].is_steady);
    }
    plans_.back().is_replayed = replayed_launches_ < most_replayed_launches;
    for (const Call& call : source.own_calls()) {
      if (needs_.filter.allows(analysis.windows[call.window]))
        replayed_launches_ += std::ssize(call.launches);
    }
    add_to(batch.digest, source, stretch, {});
  }

  void add_to(Digest& digest, const Source& source, std::size_t stretch, Verdicts verdicts) const {
    verdicts.is_replayed = plans_[stretch].is_replayed;
    Digest part(needs_);
    part.add(source, verdicts);
    digest.merge(std::move(part));
  }

  Source read_again(std::size_t stretch) {
    Source source = read(plans_[stretch]);
    windows_.number(source, stretch);
    return source;
  }

  void redo(Batch& batch, const ByWindow<Window>& judged, Verdicts verdicts) {
    batch.digest = Digest(needs_);
    for (std::size_t stretch = batch.first; stretch < batch.end; ++stretch) {
      Source source = read_again(stretch);
      for (const WindowId id : source.analysis.windows.ids()) {
        const WindowId in_file = source.file_windows[id];
        source.analysis.windows[id].is_steady = in_file != absent && judged[in_file].is_steady;
      }
      add_to(batch.digest, source, stretch, verdicts);
    }
  }

  StepProfile profile(const DeviceStep& step) {
    if (needs_.is_empty()) return {};
    const Source source = read_again(windows_.stretch_of(step.window));
    for (const DeviceStep& own : source.analysis.steps) {
      if (source.file_windows[own.window] == step.window) return profile_of(source.analysis, own);
    }
    return {windows_.windows()[step.window]};
  }

  Digest settle() {
    const JudgedSteps judged = judge_steps(windows_.windows(), windows_.steps(), facts_,
                                           std::bind_front(&StretchReader::profile, this));
    const Filter& filter = needs_.filter;
    const Basis basis = filter.basis_of(judged.windows);
    const auto was_wrong = [&](std::pair<WindowId, bool> guess) {
      const Window& window = judged.windows[guess.first];
      return guess.second != window.is_steady ||
             (guess.second && filter.allows(window)) != filter.chooses(window, basis);
    };
    for (Batch& batch : batches_) {
      if (!needs_.is_empty() && std::ranges::any_of(batch.taken_for_steady, was_wrong))
        redo(batch, judged.windows, {basis});
    }

    for (int round = 0; round < most_rounds; ++round) {
      advice::Survey survey;
      for (const Batch& batch : batches_) survey.merge(batch.digest.findings.survey);
      const advice::Choices choices = survey.choices();
      if (survey.agrees_with(choices)) break;
      for (Batch& batch : batches_) {
        if (!batch.digest.findings.survey.agrees_with(choices))
          redo(batch, judged.windows, {basis, &choices});
      }
    }

    Digest whole(needs_);
    for (Batch& batch : batches_) whole.merge(std::move(batch.digest));
    if (const std::int64_t lost = recording_.index().launch_count - launch_count_; lost > 0 && !is_skipping_)
      found_.note(Anomaly::dropped_records, "out of order", lost);
    diagnostics_.merge(found_);
    whole.finish({judged.windows, judged.slowest, diagnostics_});
    whole.duration = total_duration_.value_or(whole.duration);
    return whole;
  }

  LongRecording& recording_;
  const Input& file_;
  const Reading& reading_;
  const SourceSink& sink_;
  const CounterJoin* counters_;
  const Needs& needs_;
  const std::int64_t usual_rows_ = stretch_rows(reading_.memory_bytes);
  const std::string& step_range_ = reading_.knowledge.step_range;
  const bool has_step_range_ =
      !step_range_.empty() && recording_.mentions(std::bind_front(matches_wildcards, step_range_));
  std::optional<Total> total_duration_;  // known beforehand, so that steps can be skipped
  bool is_previewed_ = false;
  bool is_skipping_ = false;
  std::int64_t launch_count_ = 0;
  Total replayed_launches_ = 0;

  std::deque<Plan> plans_;
  std::deque<Batch> batches_;
  FileWindows windows_;
  LaunchOrder order_;
  RunFacts facts_;
  Diagnostics diagnostics_;  // the reader's
  Diagnostics found_;        // by the analysis
};

}  // namespace

std::int64_t stretch_rows(std::uint64_t memory_bytes) {
  return std::clamp(static_cast<std::int64_t>(memory_bytes / bytes_per_row), least_stretch_rows,
                    most_stretch_rows);
}

void read_stretches(LongRecording& recording, const Input& file, const Reading& reading,
                    const SourceSink& sink, const CounterJoin* counters) {
  // Each stretch needs the memory that the one before it freed. Handing that back to the system in between
  // takes a seventh of all the time.
  constexpr int most_kept_bytes = 256 << 20;
  constexpr int most_heap_block_bytes = 32 << 20;
  mallopt(M_TRIM_THRESHOLD, most_kept_bytes);        // NOLINT(concurrency-mt-unsafe): it locks
  mallopt(M_MMAP_THRESHOLD, most_heap_block_bytes);  // NOLINT(concurrency-mt-unsafe)
  StretchReader(recording, file, reading, sink, counters).run();
}

}  // namespace kprof
