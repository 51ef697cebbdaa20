#include "parsers/xla/hlo_attributes.h"

#include <algorithm>
#include <array>

#include "core/json_scan.h"
#include "core/text.h"
#include "parsers/input/json_stream.h"

namespace kprof::xla {
namespace {

// clang-format off
namespace shape {
constexpr int element_type = 2, dimensions = 3, tuple_shapes = 4, layout = 5, is_dynamic = 6;
}
namespace layout { constexpr int minor_to_major = 1; }
namespace window { constexpr int dimensions = 1; }
namespace device_list { constexpr int replica_groups = 1, iota = 2; }
namespace replica_group { constexpr int replica_ids = 1; }
namespace iota_list { constexpr int num_devices_per_group = 2; }
namespace mesh_list { constexpr int mesh = 1, axes = 2; }
namespace mesh { constexpr int axes = 1; }
namespace mesh_axis { constexpr int size = 2; }
namespace axis_ref { constexpr int mesh_axis_index = 1, sub_axis = 2; }
// clang-format on

struct NamedField {
  int number;
  const char* name;
};

// clang-format off
constexpr auto dot_fields = std::to_array<NamedField>({
    {1, "lhs_contracting_dimensions"}, {2, "rhs_contracting_dimensions"},
    {3, "lhs_batch_dimensions"}, {4, "rhs_batch_dimensions"}});
constexpr auto window_fields = std::to_array<NamedField>({
    {1, "size"}, {2, "stride"}, {3, "padding_low"}, {4, "padding_high"}, {5, "window_dilation"},
    {6, "base_dilation"}});

/// XLA's PrimitiveType, by number. Types of under a byte come as a type of one, with their bits.
struct ElementType {
  std::int64_t number;
  Dtype dtype;
  std::int64_t bits = 0;
};
using enum Dtype;
constexpr auto element_types = std::to_array<ElementType>({
    {1, boolean}, {2, i8}, {3, i16}, {4, i32}, {5, i64}, {6, u8}, {7, u16}, {8, u32}, {9, u64}, {10, f16},
    {11, f32}, {12, f64}, {15, c64}, {16, bf16}, {18, c128}, {19, f8e5m2}, {20, f8e4m3}, {21, i8, 4},
    {22, u8, 4}, {23, f8e4m3}, {24, f8e5m2}, {25, f8e4m3}, {26, i8, 2}, {27, u8, 2}, {28, f8e4m3}, {29, b8},
    {30, i8, 1}, {31, u8, 1}, {32, f4x2, 4}, {33, f8e8m0}});
// clang-format on
constexpr std::int64_t tuple_type = 13;
constexpr std::int64_t token_type = 17;

/// Empty for the usual layout, by rows, and for one that makes no sense.
Shape strides_of(const Shape& sizes, const IntegerList& minor_to_major) {
  if (minor_to_major.size() != sizes.size() || std::ranges::is_sorted(minor_to_major, std::greater()))
    return {};
  Shape strides(sizes.size());
  std::int64_t stride = 1;
  for (const std::int64_t axis : minor_to_major) {
    if (axis < 0 || axis >= std::ssize(sizes)) return {};
    strides[axis] = stride;
    if (__builtin_mul_overflow(stride, sizes[axis], &stride)) return {};
  }
  return strides;
}

struct Results {
  TensorList tensors;
  std::int64_t bits = 0;
  bool is_dynamic = false;

  /// Tuples are opened.
  void add(Message type, int depth_left) {
    const std::int64_t number = type.integer(shape::element_type);
    if (number == token_type) return;
    if (number == tuple_type && depth_left > 0) {
      type.each_child(shape::tuple_shapes, [&](Message part) { add(part, depth_left - 1); });
      return;
    }
    Tensor& tensor = tensors.emplace_back(Tensor{type.integers(shape::dimensions)});
    tensor.strides = strides_of(tensor.shape, type.child(shape::layout).integers(layout::minor_to_major));
    is_dynamic |= std::ranges::count(type.integers(shape::is_dynamic), 1) > 0;
    const auto* const known = std::ranges::find(element_types, number, &ElementType::number);
    if (known == element_types.end()) return;
    tensor.dtype = known->dtype;
    if (tensors.size() == 1) bits = known->bits;
  }
};

void add(Arguments& arguments, const char* keyword, ArgumentValue value) {
  arguments.items.push_back({std::move(value), keyword});
}

void add_window(Message message, Arguments& arguments) {
  for (const auto& [number, name] : window_fields) {
    IntegerList values;
    message.each_child(window::dimensions, [&](Message axis) { values.push_back(axis.integer(number)); });
    add(arguments, name, std::move(values));
  }
}

/// Each list gives the two dimensions that are not spatial, and then the spatial ones.
void add_convolution(Message fields, Arguments& arguments) {
  const Message numbers = fields.child(instruction::convolution_dimension_numbers);
  const auto dimensions = [&](int first, int second, int spatial) {
    IntegerList list = numbers.integers(spatial);
    list.insert(list.begin(), {numbers.integer(first), numbers.integer(second)});
    return list;
  };
  add(arguments, "input_dimensions", dimensions(7, 8, 11));    // batch, feature
  add(arguments, "kernel_dimensions", dimensions(4, 3, 6));    // output feature, input feature
  add(arguments, "output_dimensions", dimensions(9, 10, 12));  // batch, feature
  add(arguments, "feature_group_count", fields.integer(instruction::feature_group_count));
  add(arguments, "batch_group_count", fields.integer(instruction::batch_group_count));
}

using JsonResult = simdjson::simdjson_result<JsonValue>;

IntegerList integers_of(JsonResult list) {
  IntegerList integers;
  if (simdjson::dom::array items; list.get(items) == simdjson::SUCCESS) {
    for (JsonValue item : items) integers.push_back(json_integer(JsonValue(item)).value_or(-1));
  }
  return integers;
}

void add_attention(JsonResult config, Arguments& arguments) {
  // Either list has the dimensions of the queries' batch and heads.
  IntegerList batch = integers_of(config["bmm1_dot_dimension_numbers"]["lhs_batch_dimensions"]);
  if (batch.empty())
    batch = integers_of(config["bmm1_grad_gemm1_dot_dimension_numbers"]["rhs_batch_dimensions"]);
  add(arguments, "batch_dimensions", std::move(batch));
  add(arguments, "mask_type", valid_utf8(json_string(config["mask_type"])));
  for (const char* name : {"sliding_window_length", "max_seg_per_batch"})
    add(arguments, name, json_integer(config[name]).value_or(0));
  for (const char* name : {"is_causal_mask", "is_paged_attention"}) {
    bool flag = false;
    add(arguments, name, std::int64_t{config[name].get(flag) == simdjson::SUCCESS && flag});
  }
}

void add_library_call(std::string_view op, std::string_view text, Arguments& arguments) {
  constexpr std::size_t most_bytes = 64 << 10;
  simdjson::dom::parser parser;
  JsonValue json;
  if (text.size() > most_bytes || parser.parse(simdjson::padded_string(text)).get(json) != simdjson::SUCCESS)
    return;
  // Old versions have the settings of the call's own kind at the top.
  const auto config = [&](const char* key) {
    return json[key].error() ? JsonResult(JsonValue(json)) : json[key];
  };
  if (!op.starts_with("__cublas$")) return add_attention(config("cudnn_fmha_backend_config"), arguments);
  const JsonResult numbers = config("gemm_backend_config")["dot_dimension_numbers"];
  if (numbers.error()) return;
  for (const auto& [number, name] : dot_fields) add(arguments, name, integers_of(numbers[name]));
}

std::int64_t size_of_mesh_group(Message list) {
  IntegerList sizes;
  list.child(mesh_list::mesh).each_child(mesh::axes, [&](Message a) {
    sizes.push_back(a.integer(mesh_axis::size));
  });
  std::int64_t devices = sizes.empty() ? 0 : 1;
  list.each_child(mesh_list::axes, [&](Message axis) {
    const std::uint64_t index = axis.integer(axis_ref::mesh_axis_index);
    std::int64_t size = axis.child(axis_ref::sub_axis).integer(mesh_axis::size);
    if (size == 0 && index < sizes.size()) size = sizes[index];
    if (__builtin_mul_overflow(devices, size, &devices)) devices = 0;
  });
  return devices;
}

/// XLA has had five ways to list a collective's groups. Zero if they are not listed.
std::int64_t group_size_of(Message fields) {
  const Message list = fields.child(instruction::collective_device_list);
  return std::max<std::int64_t>({
      std::ssize(fields.child(instruction::replica_groups).integers(replica_group::replica_ids)),
      std::ssize(list.child(device_list::replica_groups).integers(replica_group::replica_ids)),
      list.child(device_list::iota).integer(iota_list::num_devices_per_group),
      fields.child(instruction::iota_collective_device_list).integer(iota_list::num_devices_per_group),
      size_of_mesh_group(fields.child(instruction::mesh_axes_replica_group_list)),
  });
}

}  // namespace

void add_results(std::string_view op, Message shape, Arguments& arguments) {
  constexpr int most_nested_tuples = 8;
  Results results;
  results.add(shape, most_nested_tuples);
  arguments.items.push_back({std::move(results.tensors), valid_utf8(op)});
  if (results.bits > 0) add(arguments, "element_bits", results.bits);
  if (results.is_dynamic) add(arguments, "is_dynamic", std::int64_t{1});
}

void add_attributes(std::string_view op, Message fields, const HloModule& module, Arguments& arguments) {
  const bool convolves = op == "convolution" || op.starts_with("__cudnn$conv");
  if (convolves) add_convolution(fields, arguments);
  if (convolves || op == "reduce-window" || op == "select-and-scatter")
    add_window(fields.child(instruction::window), arguments);
  if (op == "dot") {
    const Message numbers = fields.child(instruction::dot_dimension_numbers);
    for (const auto& [number, name] : dot_fields) add(arguments, name, numbers.integers(number));
  }
  if (op.starts_with("__cublas$") || op.starts_with("__cudnn$fmha"))
    add_library_call(op, module.backend_config(fields), arguments);
  if (op.starts_with("all-") || op.starts_with("collective-") || op == "reduce-scatter")
    add(arguments, "group_size", group_size_of(fields));
}

}  // namespace kprof::xla
