#include "parsers/snapshot/pickle.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "core/error.h"
#include "core/json_scan.h"
#include "parsers/record_limits.h"

namespace kprof {
namespace {

using Value = Pickle::Value;
using Kind = Value::Kind;

constexpr std::size_t most_values = std::size_t{1} << 29;
constexpr std::size_t most_pending_values = max_json_values;

// The names are those of Python's pickletools.
// clang-format off
enum Opcode : std::uint8_t {
  proto = 0x80, frame = 0x95, stop = '.', mark = '(',
  memoize = 0x94, binput = 'q', long_binput = 'r', binget = 'h', long_binget = 'j',
  empty_dict = '}', setitem = 's', setitems = 'u', empty_list = ']', append = 'a', appends = 'e',
  empty_tuple = ')', tuple = 't', tuple1 = 0x85, tuple2 = 0x86, tuple3 = 0x87,
  short_binunicode = 0x8C, binunicode = 'X', none = 'N', newtrue = 0x88, newfalse = 0x89, binfloat = 'G',
  binint1 = 'K', binint2 = 'M', binint = 'J', long1 = 0x8A,
};

struct Refused {
  std::uint8_t opcode;
  std::string_view name;
  bool can_run_code = false;
};

constexpr auto refused = std::to_array<Refused>({
    {'c', "GLOBAL", true}, {0x93, "STACK_GLOBAL", true}, {'R', "REDUCE", true}, {'b', "BUILD", true},
    {'i', "INST", true}, {'o', "OBJ", true}, {0x81, "NEWOBJ", true}, {0x92, "NEWOBJ_EX", true},
    {0x82, "EXT1", true}, {0x83, "EXT2", true}, {0x84, "EXT4", true}, {'P', "PERSID", true}, {'Q', "BINPERSID", true},
    {'I', "INT"}, {'L', "LONG"}, {0x8B, "LONG4"}, {'F', "FLOAT"}, {'S', "STRING"}, {'T', "BINSTRING"},
    {'U', "SHORT_BINSTRING"}, {'V', "UNICODE"}, {0x8D, "BINUNICODE8"}, {'B', "BINBYTES"}, {'C', "SHORT_BINBYTES"},
    {0x8E, "BINBYTES8"}, {0x96, "BYTEARRAY8"}, {0x97, "NEXT_BUFFER"}, {0x98, "READONLY_BUFFER"}, {'l', "LIST"},
    {'d', "DICT"}, {0x8F, "EMPTY_SET"}, {0x90, "ADDITEMS"}, {0x91, "FROZENSET"}, {'0', "POP"}, {'1', "POP_MARK"},
    {'2', "DUP"}, {'g', "GET"}, {'p', "PUT"},
});
// clang-format on

struct Broken : std::exception {
  explicit Broken(Anomaly how) : anomaly(how) {}
  Anomaly anomaly;
};

void require(bool holds) {
  if (!holds) throw Broken(Anomaly::damaged_text);
}

bool is_container(Value value) { return value.kind == Kind::list || value.kind == Kind::dict; }

}  // namespace

class Pickle::Machine {
 public:
  Machine(Pickle& pickle, ByteSource& source) : pickle_(pickle), source_(source) {}

  void run(Diagnostics& diagnostics) try {
    for (auto opcode = next<Opcode>(); opcode != stop; opcode = next<Opcode>()) step(opcode);
    require(stack_.size() == 1);
    while (refill()) rest_ = {};  // a checksum is at the end
    if (!source_.fault().empty()) diagnostics.note(Anomaly::damaged_compression, source_.fault());
  } catch (const Broken& broken) {
    diagnostics.note(broken.anomaly, fmt::format("at byte {}", position()));
    close_what_is_open();
  }

 private:
  void step(Opcode opcode) {
    switch (opcode) {
      case proto: return require(next<std::uint8_t>() <= 5);
      case frame: next<std::uint64_t>(); return;
      case mark:
        if (marks_.size() >= max_json_nesting)
          throw FileError("it is a pickle that nests more than the limit of {} levels", max_json_nesting);
        return marks_.push_back(stack_.size());

      case memoize: return remember(memo_.size());
      case binput: return remember(next<std::uint8_t>());
      case long_binput: return remember(next<std::uint32_t>());
      case binget: return recall(next<std::uint8_t>());
      case long_binget: return recall(next<std::uint32_t>());

      case empty_dict: return push(container(Kind::dict));
      case empty_list:
      case empty_tuple: return push(container(Kind::list));
      case append: return fill(Kind::list, below_top(1));
      case appends: return fill(Kind::list, take_mark());
      case setitem: return fill(Kind::dict, below_top(2));
      case setitems: return fill(Kind::dict, take_mark());
      case tuple: return pack(take_mark());
      case tuple1:
      case tuple2:
      case tuple3: return pack(below_top(opcode - tuple1 + 1));

      case short_binunicode: return push_string(next<std::uint8_t>());
      case binunicode: return push_string(next<std::uint32_t>());
      case binint1: return push_integer(next<std::uint8_t>());
      case binint2: return push_integer(next<std::uint16_t>());
      case binint: return push_integer(next<std::int32_t>());
      case long1: return push_long(take(next<std::uint8_t>()));
      case binfloat: next<double>(); return push({});
      case none:
      case newtrue:
      case newfalse: return push({});
      case stop: break;
    }
    const auto* known = std::ranges::find(refused, opcode, &Refused::opcode);
    require(known != refused.end());
    throw FileError(
        "it is a pickle with the opcode {} at byte {}, which {}; kprof reads pickles only as plain data",
        known->name, position() - 1, known->can_run_code ? "could run code" : "no memory snapshot has");
  }

  std::size_t position() const { return bytes_read_ - rest_.size(); }

  bool refill() {
    constexpr std::size_t chunk = 64 << 10;
    buffer_.erase(0, buffer_.size() - rest_.size());
    const std::size_t kept = buffer_.size();
    buffer_.resize(kept + chunk);
    const std::size_t count = source_.read(std::span(buffer_).subspan(kept));
    buffer_.resize(kept + count);
    bytes_read_ += count;
    rest_ = buffer_;
    return count > 0;
  }

  std::string_view take(std::size_t count) {
    if (count > max_record_bytes) throw record_too_long(position());
    while (rest_.size() < count) {
      if (!refill()) throw Broken(Anomaly::cut_short);
    }
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  /// Numbers are little-endian, as on every machine that kprof runs on.
  template <typename Number>
  Number next() {
    std::array<char, sizeof(Number)> bytes{};
    std::ranges::copy(take(bytes.size()), bytes.begin());
    return std::bit_cast<Number>(bytes);
  }

  static Value value_at(Kind kind, std::size_t index) {
    if (index >= most_values)
      throw FileError("it is a pickle with more than the limit of {} values", most_values);
    Value value{};
    value.kind = kind;
    value.index = index & (most_values - 1);
    return value;
  }

  Value container(Kind kind) {
    pickle_.containers_.emplace_back();
    return value_at(kind, pickle_.containers_.size() - 1);
  }

  void push(Value value) {
    if (stack_.size() >= most_pending_values)
      throw FileError("it is a pickle with more than the limit of {} values on its stack",
                      most_pending_values);
    stack_.push_back(value);
  }

  void push_string(std::size_t length) {
    push(value_at(Kind::string, static_cast<std::size_t>(pickle_.strings_.intern(take(length)))));
  }

  void push_integer(std::int64_t integer) {
    pickle_.integers_.push_back(integer);
    push(value_at(Kind::integer, pickle_.integers_.size() - 1));
  }

  void push_long(std::string_view bytes) {
    std::int64_t integer = !bytes.empty() && static_cast<signed char>(bytes.back()) < 0 ? -1 : 0;
    if (bytes.size() > sizeof integer) return push({});
    std::memcpy(&integer, bytes.data(), bytes.size());
    push_integer(integer);
  }

  /// Python numbers what it remembers in order.
  void remember(std::size_t key) {
    require(!stack_.empty() && key == memo_.size());
    memo_.push_back(stack_.back());
  }

  void recall(std::size_t key) {
    require(key < memo_.size());
    push(memo_[key]);
  }

  std::size_t below_top(std::size_t count) const {
    require(stack_.size() >= count + (marks_.empty() ? 0 : marks_.back()));
    return stack_.size() - count;
  }

  std::size_t take_mark() {
    require(!marks_.empty());
    const std::size_t first = marks_.back();
    marks_.pop_back();
    return first;
  }

  /// Moves the stack's values from `first` on into the container below them.
  void fill(Kind kind, std::size_t first) {
    require(first > 0 && stack_[first - 1].kind == kind &&
            (kind == Kind::list || (stack_.size() - first) % 2 == 0));
    move_into(stack_[first - 1], first);
  }

  void move_into(Value container, std::size_t first) {
    std::vector<Value>& items = pickle_.containers_[container.index];
    items.insert(items.end(), stack_.begin() + static_cast<std::ptrdiff_t>(first), stack_.end());
    stack_.resize(first);
  }

  void pack(std::size_t first) {
    const Value packed = container(Kind::list);
    move_into(packed, first);
    push(packed);
  }

  /// A container gets its items only after they have all been written, so each that is open gets those so
  /// far.
  void close_what_is_open() {
    while (!marks_.empty()) {
      const std::size_t first = take_mark();
      if (first == 0 || !is_container(stack_[first - 1])) {
        stack_.resize(first);
        continue;
      }
      // An only item has no mark. So a list where a dict's key should be goes into the list before it.
      const bool is_dict = stack_[first - 1].kind == Kind::dict;
      if (is_dict && (stack_.size() - first) % 2 == 1) {
        const std::size_t last = stack_.size() - 1;
        if (last > first && is_container(stack_[last]) && stack_[last - 1].kind == Kind::list)
          move_into(stack_[last - 1], last);
        stack_.resize(last);
      }
      move_into(stack_[first - 1], first);
    }
  }

  Pickle& pickle_;
  ByteSource& source_;
  std::vector<Value>& stack_ = pickle_.stack_;
  std::vector<std::size_t> marks_;
  std::deque<Value> memo_;
  std::string buffer_;
  std::string_view rest_;  // the unread end of `buffer_`
  std::size_t bytes_read_ = 0;
};

Pickle::Pickle(ByteSource& source, Diagnostics& diagnostics) { Machine(*this, source).run(diagnostics); }

std::optional<std::int64_t> Pickle::integer(Value value) const {
  return value.kind == Kind::integer ? std::optional(integers_[value.index]) : std::nullopt;
}

std::string_view Pickle::string(Value value) const {
  return value.kind == Kind::string ? strings_[static_cast<StringId>(value.index)] : "";
}

std::span<const Value> Pickle::items(Value list) const {
  return list.kind == Kind::list ? std::span(containers_[list.index]) : std::span<const Value>();
}

Value Pickle::member(Value dict, std::string_view key) const {
  constexpr std::size_t most_keys = 64;
  if (dict.kind != Kind::dict) return {};
  const std::vector<Value>& items = containers_[dict.index];
  for (std::size_t i = 0; i + 1 < std::min(items.size(), 2 * most_keys); i += 2) {
    if (string(items[i]) == key) return items[i + 1];
  }
  return {};
}

bool is_pickle(std::string_view head) {
  return head.size() >= 2 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5;
}

}  // namespace kprof
