#pragma once

#include <ATen/core/ivalue.h>

#include <array>
#include <cstring>
#include <string_view>
#include <vector>

#include "op_encoding.h"

namespace kprof::record {

static_assert(plain_types[static_cast<int>(c10::kFloat)] == "f32" &&
              plain_types[static_cast<int>(c10::kBFloat16)] == "bf16");

/// Lays out an op as op_encoding.h says. It is part of the shim, and starts on the stack.
class OpEncoder {
 public:
  OpEncoder() = default;
  OpEncoder(const OpEncoder&) = delete;
  OpEncoder& operator=(const OpEncoder&) = delete;

  const char* data() const { return begin_; }
  std::size_t size() const { return next_ - begin_; }
  void cut_back(std::size_t size) { next_ = begin_ + size; }
  /// A fake tensor claims a real device, and only its storage gives it away.
  bool has_meta_tensor() const { return has_meta_tensor_; }

  template <typename... Fields>
  void add(Fields... fields) {
    next_ = put(room_for((sizeof fields + ...)), fields...);
  }

  void add_text(std::string_view text) {
    char* const at =
        put(room_for(sizeof(std::uint32_t) + text.size()), static_cast<std::uint32_t>(text.size()));
    next_ = at + text.copy(at, text.size());
  }

  void add_values(OpTag tag, const c10::IValue* values, std::size_t count) {
    count = std::min<std::size_t>(count, UINT16_MAX);
    add(tag, static_cast<std::uint16_t>(count));
    for (const c10::IValue* value = values; value != values + count; ++value) {
      if (value->isTensor()) {
        add_tensor(value->toTensor());
      } else if (value->isInt()) {
        add(OpTag::integer, value->toInt());
      } else if (value->isNone()) {
        add(OpTag::none);
      } else {
        add_other(*value);
      }
    }
  }

 private:
  static constexpr std::size_t max_list_length = 8192;
  static constexpr std::size_t max_string_length = 256;

  template <typename... Fields>
  static char* put(char* at, Fields... fields) {
    ((std::memcpy(at, &fields, sizeof fields), at += sizeof fields), ...);
    return at;
  }

  char* room_for(std::size_t bytes) {
    if (C10_UNLIKELY(end_ - next_ < static_cast<std::ptrdiff_t>(bytes))) grow(bytes);
    return next_;
  }

  [[gnu::cold]] C10_NOINLINE void grow(std::size_t bytes) {
    std::vector<char> larger(2 * (size() + bytes));
    std::memcpy(larger.data(), begin_, size());
    next_ = larger.data() + size();
    heap_ = std::move(larger);
    begin_ = heap_.data();
    end_ = begin_ + heap_.size();
  }

  C10_NOINLINE void add_other(const c10::IValue& value) {
    if (value.isList()) {
      const auto items = value.toListRef();
      return items.size() <= max_list_length ? add_values(OpTag::list, items.data(), items.size())
                                             : add(OpTag::unknown);
    }
    if (value.isBool()) return add(OpTag::boolean, value.toBool());
    if (value.isDouble()) return add(OpTag::real, value.toDouble());
    if (!value.isDevice() && (!value.isString() || value.toStringRef().size() > max_string_length))
      return add(OpTag::unknown);
    add(OpTag::text);
    if (value.isString()) return add_text(value.toStringRef());
    value.toDevice().is_cpu() && !value.toDevice().has_index() ? add_text("cpu")
                                                               : add_text(value.toDevice().str());
  }

  void add_tensor(const at::Tensor& tensor) {
    if (!tensor.defined()) return add(OpTag::none);
    const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
    constexpr c10::DispatchKeySet unusual({c10::DispatchKey::Python, c10::DispatchKey::Functionalize,
                                           c10::DispatchKey::NestedTensor, c10::DispatchKey::Sparse,
                                           c10::DispatchKey::SparseCsr, c10::DispatchKey::MkldnnCPU});
    const auto type = static_cast<std::size_t>(impl.dtype().toScalarType());
    if (C10_UNLIKELY(impl.key_set().has_any(unusual) ||
                     impl.key_set().has_backend(c10::BackendComponent::MetaBit) ||
                     impl.has_symbolic_sizes_strides() || type >= plain_types.size()))
      return add_unusual_tensor(impl);

    const c10::IntArrayRef sizes = impl.sizes();
    const c10::IntArrayRef strides = impl.strides();
    const std::size_t rank = sizes.size();
    char* at = put(room_for(3 + 8 * rank), OpTag::plain_tensor, static_cast<std::uint8_t>(type),
                   static_cast<std::uint8_t>(rank));
    std::uint64_t bits = rank << 24;
    for (std::size_t i = 0; i < rank; ++i) {
      bits |= sizes[i] | strides[i];
      at = put(at, static_cast<std::uint32_t>(sizes[i]), static_cast<std::uint32_t>(strides[i]));
    }
    if (C10_UNLIKELY(bits > UINT32_MAX)) return add_unusual_tensor(impl);
    next_ = at;
  }

  [[gnu::cold]] C10_NOINLINE void add_unusual_tensor(const c10::TensorImpl& tensor) {
    has_meta_tensor_ |= tensor.unsafe_storage() && tensor.unsafe_storage().device_type() == c10::kMeta;
    if (tensor.is_nested() || tensor.is_sparse() || tensor.is_sparse_compressed())
      return add(OpTag::sparse_tensor);
    if (has_meta_tensor_ || tensor.has_symbolic_sizes_strides()) return add(OpTag::unknown);
    const auto add_list = [&](c10::IntArrayRef numbers) {
      add(OpTag::list, static_cast<std::uint16_t>(numbers.size()));
      for (const std::int64_t number : numbers) add(OpTag::integer, number);
    };
    const c10::ScalarType type = tensor.dtype().toScalarType();
    const auto index = static_cast<std::size_t>(type);
    add(OpTag::tensor);
    add_text(index < plain_types.size() ? plain_types[index] : c10::toString(type));
    add_list(tensor.sizes());
    tensor.is_mkldnn() ? add(OpTag::none) : add_list(tensor.strides());
  }

  std::array<char, 1024> stack_;
  std::vector<char> heap_;
  char* begin_ = stack_.data();
  char* next_ = begin_;
  char* end_ = begin_ + stack_.size();
  bool has_meta_tensor_ = false;
};

}  // namespace kprof::record
