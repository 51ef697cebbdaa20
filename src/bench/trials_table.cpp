#include "bench/trials_table.h"

#include <cmath>

namespace kprof::bench {
namespace {

using Row = TrialRow;

Cell whole(double value) { return value > 0 ? Cell(Total{std::llround(value)}) : Cell(); }

// clang-format off
const SchemaOf<Row> schema("trials", {
    {{"op", "Op", Unit::text, "The op"}, [](const Row& r) { return Cell(r.op); }},
    {{"params", "Params", Unit::text, "Its parameters"}, [](const Row& r) { return Cell(r.params); }},
    {{"schedule", "Schedule", Unit::text, "The schedule that was tried"}, [](const Row& r) { return Cell(r.schedule); }},
    {{"modelled_ns", "Modelled", Unit::duration, "What the cost model expected of one run"},
     [](const Row& r) { return whole(r.trial.candidate.cost); }},
    {{"measured_ns", "Measured", Unit::duration, "The median time of one run, in a short timing"},
     [](const Row& r) { return whole(r.trial.timing.first_ns); }},
    {{"best_ns", "Best", Unit::duration, "That of the best schedule before it, in the same timing"},
     [](const Row& r) { return whole(r.trial.timing.second_ns); }},
    {{"spilled_bytes", "Spilled", Unit::bytes, "The registers that a GPU's kernel stores to local memory"},
     [](const Row& r) { return whole(r.trial.spilled_bytes); }},
    {{"led", "Led", Unit::text, "yes if it passed its check and became the best; the others' results are not checked"},
     [](const Row& r) { return Cell(r.trial.has_led ? "yes" : "no"); }},
    {{"failure", "Failure", Unit::text, "Why it was dropped"}, [](const Row& r) { return Cell(r.trial.failure); }},
});
// clang-format on

}  // namespace

const Schema& trials_schema() { return schema; }

Table table_of(std::vector<TrialRow> rows) { return schema.table(schema.query(), std::move(rows)); }

}  // namespace kprof::bench
