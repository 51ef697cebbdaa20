#include "record/writer/op_decoder.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <cmath>

#include "core/text.h"
#include "record/common/collective.h"
#include "record/common/events.h"
#include "record/torch/op_encoding.h"

namespace kprof::record {
namespace {

std::string json_string(std::string_view text) { return nlohmann::json(valid_utf8(text)).dump(); }

std::string json_real(double number) {
  if (std::isnan(number)) return R"({"float":"nan"})";
  if (std::isinf(number)) return number < 0 ? R"({"float":"-inf"})" : R"({"float":"inf"})";
  return nlohmann::json(number).dump();
}

class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : bytes_(bytes) {}

  DecodedOp op() {
    DecodedOp op{.name = text(), .forward_thread = natural<std::int32_t>(), .grad_enabled = take<bool>()};
    while (!bytes_.empty()) {
      switch (take<OpTag>()) {
        case OpTag::source: op.source = text(); break;
        case OpTag::collective: op.collective = collective().json(); break;
        default: append_list(op.arguments);
      }
    }
    return op;
  }

 private:
  template <typename Field>
  Field take() {
    return take_from<Field>(bytes_);
  }

  template <typename Number = std::int64_t>
  std::optional<std::int64_t> natural() {
    const auto value = take<Number>();
    return value < 0 ? std::nullopt : std::optional<std::int64_t>(value);
  }

  std::string_view text() {
    const auto size = take<std::uint32_t>();
    const std::string_view text = bytes_.substr(0, size);
    bytes_.remove_prefix(text.size());
    return text;
  }

  Collective collective() {
    const std::string_view group = text();
    return {take<std::int64_t>(), group.empty() ? "" : json_string(group), natural(), natural(), natural()};
  }

  void append_list(std::string& json) {
    json += '[';
    for (int i = 0, count = take<std::uint16_t>(); i < count; ++i) append_value(i == 0 ? json : json += ',');
    json += ']';
  }

  void append_plain_tensor(std::string& json) {
    const std::string_view type = plain_types.at(take<std::uint8_t>());
    std::vector<std::uint32_t> sizes(take<std::uint8_t>());
    std::vector<std::uint32_t> strides(sizes.size());
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      sizes[i] = take<std::uint32_t>();
      strides[i] = take<std::uint32_t>();
    }
    fmt::format_to(std::back_inserter(json), R"({{"dtype":"{}","shape":[{}],"strides":[{}]}})", type,
                   fmt::join(sizes, ","), fmt::join(strides, ","));
  }

  void append_tensor(std::string& json) {
    append_value(json.append(R"({"dtype":")").append(text()).append(R"(","shape":)"));
    if (take<OpTag>() == OpTag::list) append_list(json += R"(,"strides":)");
    json += '}';
  }

  void append_value(std::string& json) {
    switch (take<OpTag>()) {
      case OpTag::none: json += "null"; break;
      case OpTag::boolean: json += take<bool>() ? "true" : "false"; break;
      case OpTag::integer: json += std::to_string(take<std::int64_t>()); break;
      case OpTag::real: json += json_real(take<double>()); break;
      case OpTag::text: json += json_string(text()); break;
      case OpTag::list: append_list(json); break;
      case OpTag::plain_tensor: append_plain_tensor(json); break;
      case OpTag::tensor: append_tensor(json); break;
      case OpTag::sparse_tensor: json += R"({"strided":false})"; break;
      default: json += "{}";
    }
  }

  std::string_view bytes_;
};

}  // namespace

DecodedOp decode_op(std::string_view encoded) { return Decoder(encoded).op(); }

}  // namespace kprof::record
