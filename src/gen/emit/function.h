#pragma once

#include "gen/emit/code.h"
#include "gen/lower/nest.h"

// Static functions that compute expressions at plain coordinates, for the loops of the runtime to call. Most
// work on a run of `width` neighbours, of which the first `count` exist.

namespace kprof::gen {

struct Coordinate {
  std::string_view name;
  Exprs axes;
};
using Coordinates = std::vector<Coordinate>;

struct Run {
  std::string_view along;  ///< A coordinate's name.
  int width = 1;
  bool starts_aligned = true;  ///< At a multiple of `width`.
  bool ends_in_zeros = true;   ///< Otherwise lanes from `count` on may hold anything.
  int products = 1;            ///< How many neighbours in `sums` each lane has for its accumulators.
};

/// `name(values, t, coordinates..., count, more...)`, which gives `value` as `type`.
void emit_run(Lowered& lowered, Code& code, std::string_view name, Coordinates coordinates, Run run,
              Expr value, Type type, std::string_view more_parameters = "");

/// `name(t, coordinates..., more...)`, which returns `value`, widened. Its accumulator is called `sum`.
void emit_value(Lowered& lowered, Code& code, std::string_view name, Coordinates coordinates, Expr value,
                std::string_view more_parameters = "");

/// `name(t, coordinates...)`, which returns the address of a load.
void emit_pointer(Lowered& lowered, Code& code, std::string_view name, Coordinates coordinates, Expr load);

/// `name(values, t, coordinates..., count)`, which stores them. `store_run` is the runtime's function for a
/// contiguous run.
void emit_write(Lowered& lowered, Code& code, std::string_view name, Coordinates coordinates, Run run,
                int buffer, const Expr& offset, std::string_view store_run);

/// `name(t, coordinates..., more...)`, which makes these single stores.
void emit_stores(Lowered& lowered, Code& code, std::string_view name, Coordinates coordinates,
                 std::vector<Store> stores, std::string_view more_parameters);

/// `prefetch(t, coordinates...)`, which starts to fetch these loads into a CPU's L2 cache.
void emit_prefetch(Lowered& lowered, Code& code, Coordinates coordinates, Exprs loads);

/// `Sum`, `identity()` and `combine(a, b)`.
void emit_combine(const Lowered& lowered, Code& code, Op combine, Type type);

}  // namespace kprof::gen
