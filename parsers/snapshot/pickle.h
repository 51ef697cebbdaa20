#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/diagnostics.h"
#include "core/string_pool.h"
#include "parsers/input/byte_source.h"

namespace kprof {

/// The data in a Python pickle of protocol 2 to 5. Nothing in it is ever run or imported. Containers can be
/// shared and can hold themselves, so nothing here follows them by itself.
class Pickle {
 public:
  /// As small as a reference in the file, which is most of what a snapshot holds.
  struct Value {
    enum class Kind : std::uint8_t { other, integer, string, list, dict };  // a tuple is a list

    Kind kind : 3;
    std::uint32_t index : 29;  ///< Among the integers, the strings or the containers.
  };

  /// Throws FileError for any opcode beyond plain data, with its name. Of a pickle that is cut short or
  /// damaged, it keeps what came before.
  Pickle(ByteSource& source, Diagnostics& diagnostics);

  Value root() const { return stack_.empty() ? Value() : stack_.front(); }
  std::size_t container_count() const { return containers_.size(); }

  // Each of these is empty for a value of another kind.
  std::optional<std::int64_t> integer(Value value) const;
  std::string_view string(Value value) const;
  std::span<const Value> items(Value list) const;
  /// It looks only at a dict's first 64 keys.
  Value member(Value dict, std::string_view key) const;

 private:
  class Machine;

  std::vector<Value> stack_;
  std::deque<std::int64_t> integers_;
  StringPool strings_;
  std::deque<std::vector<Value>> containers_;  // a dict's keys and values take turns
};

/// Of the file that starts with `head`.
bool is_pickle(std::string_view head);

}  // namespace kprof
