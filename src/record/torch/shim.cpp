// Turns each PyTorch op into a marker (docs/recording.md). PyTorch's C++ ABI changes with every release, so
// this file is compiled on the user's machine, against the user's PyTorch. It must stay valid C++17.

#include <ATen/record_function.h>
#include <c10/core/impl/TorchDispatchModeTLS.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <string>
#include <string_view>

#include "shim_host.h"

// NOLINTBEGIN(modernize-use-ranges): C++17

namespace {

constexpr std::size_t max_list_length = 8192;
constexpr std::size_t max_string_length = 256;
constexpr std::string_view unknown = "{}";

const kprof::record::ShimHost* recorder = nullptr;

std::string_view dtype_name(c10::ScalarType type) {
  switch (type) {
    case c10::kBool: return "bool";
    case c10::kByte: return "u8";
    case c10::kChar: return "i8";
    case c10::kShort: return "i16";
    case c10::kInt: return "i32";
    case c10::kLong: return "i64";
    case c10::kHalf: return "f16";
    case c10::kBFloat16: return "bf16";
    case c10::kFloat: return "f32";
    case c10::kDouble: return "f64";
    default: return c10::toString(type);  // the format takes PyTorch's names too
  }
}

/// Appends JSON to a buffer that starts on the stack, since most markers are short.
class Json {
 public:
  std::string_view text() const { return {text_.data(), text_.size()}; }

  Json& raw(std::string_view text) {
    text_.append(text.begin(), text.end());
    return *this;
  }

  Json& integer(std::int64_t number) {
    std::array<char, 20> digits;
    text_.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr);
    return *this;
  }

  Json& string(std::string_view text) {
    const auto needs_escape = [](unsigned char c) { return c < ' ' || c == '"' || c == '\\'; };
    raw("\"");
    while (true) {
      const std::size_t plain = std::find_if(text.begin(), text.end(), needs_escape) - text.begin();
      raw(text.substr(0, plain));
      if (plain == text.size()) return raw("\"");
      constexpr std::string_view hex = "0123456789abcdef";
      raw("\\u00").raw(hex.substr(text[plain] / 16, 1)).raw(hex.substr(text[plain] % 16, 1));
      text.remove_prefix(plain + 1);
    }
  }

  template <typename Items>
  Json& list(const Items& items) {
    if (items.size() > max_list_length) return raw(unknown);
    raw("[");
    for (const auto& item : items) add(item).raw(",");
    if (!items.empty()) text_.pop_back();
    return raw("]");
  }

 private:
  Json& add(std::int64_t number) { return integer(number); }

  Json& add(const c10::IValue& value) {
    if (value.isTensor()) return tensor(value.toTensor());
    if (value.isNone()) return raw("null");
    if (value.isInt()) return integer(value.toInt());
    if (value.isBool()) return raw(value.toBool() ? "true" : "false");
    if (value.isDouble()) return real(value.toDouble());
    if (value.isList()) return list(value.toListRef());
    if (value.isDevice()) return string(value.toDevice().str());
    if (value.isString() && value.toStringRef().size() <= max_string_length)
      return string(value.toStringRef());
    return raw(unknown);
  }

  Json& real(double number) {
    if (std::isnan(number)) return raw(R"({"float":"nan"})");
    if (std::isinf(number)) return raw(number < 0 ? R"({"float":"-inf"})" : R"({"float":"inf"})");
    std::array<char, 32> buffer;
#ifdef __cpp_lib_to_chars
    const std::size_t size =
        std::to_chars(buffer.data(), buffer.data() + buffer.size(), number).ptr - buffer.data();
#else
    const std::size_t size = std::snprintf(buffer.data(), buffer.size(), "%.17g", number);
    std::replace(buffer.data(), buffer.data() + size, ',', '.');  // whatever the locale
#endif
    const std::string_view digits(buffer.data(), size);
    return raw(digits).raw(digits.find_first_of(".e") == std::string_view::npos ? ".0" : "");
  }

  /// A nested or sparse tensor gets no shape, which would claim work that is not done.
  Json& tensor(const at::Tensor& tensor) {
    if (!tensor.defined()) return raw("null");
    const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
    if (impl.is_nested() || impl.is_sparse() || impl.is_sparse_compressed())
      return raw(R"({"strided":false})");
    if (impl.has_symbolic_sizes_strides()) return raw(unknown);
    raw(R"({"dtype":")").raw(dtype_name(tensor.scalar_type())).raw(R"(","shape":)").list(impl.sizes());
    if (!impl.is_mkldnn()) raw(R"(,"strides":)").list(impl.strides());
    return raw("}");
  }

  c10::SmallVector<char, 1024> text_;
};

/// A fake tensor claims a real device, and only its storage gives it away.
bool is_meta(const c10::IValue& value) {
  if (value.isList()) return !value.toListRef().empty() && is_meta(value.toListRef().front());
  if (!value.isTensor()) return false;
  const c10::Storage& storage = value.toTensor().unsafeGetTensorImpl()->unsafe_storage();
  return storage && storage.device_type() == c10::kMeta;
}

/// Compiling a model runs its ops on fake tensors. They do no work, and their FLOPs must not count.
bool is_make_believe(const at::RecordFunction& call) {
  using Modes = c10::impl::TorchDispatchModeTLS;
  if (Modes::any_modes_set() && Modes::get_mode(c10::impl::TorchDispatchModeKey::FAKE)) return true;
  return std::any_of(call.inputs().begin(), call.inputs().end(), is_meta);
}

/// `record_function("name")` is a label. With tensors it stands for a kernel, as in the Inductor hook.
bool is_label(const at::RecordFunction& call) {
  return call.scope() == at::RecordScope::USER_SCOPE &&
         std::none_of(call.inputs().begin(), call.inputs().end(), std::mem_fn(&c10::IValue::isTensor));
}

/// "gloo:all_reduce" lasts until the collective is done, while the op that queued it returns at once.
bool is_gloo_work(const at::RecordFunction& call) {
  return call.scope() == at::RecordScope::USER_SCOPE && std::strncmp(call.name(), "gloo:", 5) == 0;
}

struct OpenRange : at::ObserverContext {
  OpenRange(std::uint64_t range, int* counter) : id(range), depth(counter) {}
  std::uint64_t id;
  int* depth;  // null unless this op is counted there
};

thread_local int op_depth = 0;

std::unique_ptr<OpenRange> begin_op(const at::RecordFunction& call) {
  const bool is_backward = call.scope() == at::RecordScope::BACKWARD_FUNCTION;
  Json marker;
  marker.raw(R"({"kprof":1,"op":)").string(call.name());
  if (call.seqNr() >= 0) {
    const std::uint64_t thread = is_backward ? call.forwardThreadId() : call.threadId();
    marker.raw(R"(,"sequence":)").integer(call.seqNr());
    marker.raw(R"(,"forward_thread":)").integer(static_cast<std::int64_t>(thread));
  }
  // Only an outermost op asks for its line: asking takes Python's lock, and those inside would get the same.
  int* const depth = recorder->source_line ? &op_depth : nullptr;
  if (depth && *depth == 0) {
    if (const char* line = recorder->source_line()) marker.raw(R"(,"source":)").string(line);
  }
  if (!is_backward && !call.inputs().empty()) marker.raw(R"(,"args":)").list(call.inputs());
  const std::string_view text = marker.raw("}").text();
  auto range = std::make_unique<OpenRange>(0, depth);
  if (depth) ++*depth;
  range->id = recorder->begin_op(text.data(), text.size());
  return range;
}

std::unique_ptr<at::ObserverContext> on_start(const at::RecordFunction& call) try {
  if (is_gloo_work(call)) return std::make_unique<OpenRange>(recorder->begin_label(call.name()), nullptr);
  if (call.isAsync()) return nullptr;  // it ends whenever its future does, so it encloses nothing
  if (is_label(call)) return std::make_unique<OpenRange>(recorder->begin_label(call.name()), nullptr);
  if (call.scope() == at::RecordScope::BACKWARD_FUNCTION) recorder->backward_ran();
  return recorder->is_recording() && !is_make_believe(call) ? begin_op(call) : nullptr;
} catch (const std::exception&) {
  return nullptr;  // a tensor subclass may refuse to give its shape
}

void on_end(const at::RecordFunction& /*call*/, at::ObserverContext* context) {
  const auto* range = static_cast<const OpenRange*>(context);
  if (!range) return;
  recorder->end(range->id);
  if (range->depth && range->depth == &op_depth) --op_depth;
}

}  // namespace

// NOLINTEND(modernize-use-ranges)

void kprof_shim_attach(const kprof::record::ShimHost* host) {
  recorder = host;
  at::addGlobalCallback(at::RecordFunctionCallback(on_start, on_end).needsInputs(true));
}
