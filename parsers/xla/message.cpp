#include "parsers/xla/message.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

namespace kprof::xla {
namespace {

using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;

CodedInputStream stream_of(std::string_view bytes) {
  return CodedInputStream(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                          static_cast<int>(bytes.size()));
}

}  // namespace

bool Message::each_field(const std::function<void(const Field&)>& visit) const {
  CodedInputStream input = stream_of(bytes_);
  while (input.CurrentPosition() < std::ssize(bytes_)) {
    const std::uint32_t tag = input.ReadTag();
    const int number = WireFormatLite::GetTagFieldNumber(tag);
    const WireFormatLite::WireType type = WireFormatLite::GetTagWireType(tag);
    std::uint64_t value = 0;
    if (type != WireFormatLite::WIRETYPE_VARINT && type != WireFormatLite::WIRETYPE_LENGTH_DELIMITED) {
      if (!WireFormatLite::SkipField(&input, tag)) return false;
    } else if (number == 0 || !input.ReadVarint64(&value)) {
      return false;
    } else if (type == WireFormatLite::WIRETYPE_VARINT) {
      visit({number, static_cast<std::int64_t>(value)});
    } else {
      const std::string_view content = bytes_.substr(input.CurrentPosition(), value);
      visit({number, 0, content, true});
      if (content.size() < value) return false;
      input.Skip(static_cast<int>(value));
    }
  }
  return true;
}

bool Message::each_child(int number, const std::function<void(Message)>& visit) const {
  return each_field([&](const Field& field) {
    if (field.number == number && field.has_bytes) visit(Message(field.bytes));
  });
}

std::int64_t Message::integer(int number) const {
  std::int64_t last = 0;
  each_field([&](const Field& field) { last = field.number == number ? field.integer : last; });
  return last;
}

std::vector<std::int64_t> Message::integers(int number) const {
  std::vector<std::int64_t> list;
  each_field([&](const Field& field) {
    if (field.number != number) return;
    if (!field.has_bytes) return list.push_back(field.integer);
    CodedInputStream packed = stream_of(field.bytes);
    for (std::uint64_t item = 0; packed.ReadVarint64(&item);) list.push_back(static_cast<std::int64_t>(item));
  });
  return list;
}

std::string_view Message::text(int number) const {
  std::string_view last;
  each_field([&](const Field& field) { last = field.number == number ? field.bytes : last; });
  return last;
}

}  // namespace kprof::xla
