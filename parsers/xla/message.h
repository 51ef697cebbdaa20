#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

namespace kprof::xla {

/// A protobuf message that is read where it lies, so a profile takes no more memory than its bytes. Each call
/// goes through its fields once. A field that is left out is zero or empty.
class Message {
 public:
  struct Field {
    int number = 0;
    std::int64_t integer = 0;
    std::string_view bytes;  ///< Of a string, a message or a packed list.
    bool has_bytes = false;
  };

  Message() = default;
  explicit Message(std::string_view bytes) : bytes_(bytes) {}

  /// Says whether the message is whole. A field that it ends in the middle of comes with the bytes that it
  /// has. Floating-point fields are passed over.
  bool each_field(const std::function<void(const Field&)>& visit) const;
  bool each_child(int number, const std::function<void(Message)>& visit) const;

  std::int64_t integer(int number) const;
  std::vector<std::int64_t> integers(int number) const;
  std::string_view text(int number) const;
  Message child(int number) const { return Message(text(number)); }

  std::string_view bytes() const { return bytes_; }

 private:
  std::string_view bytes_;
};

}  // namespace kprof::xla
