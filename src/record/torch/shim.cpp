// Hands each PyTorch op to the recorder. PyTorch's C++ ABI changes with every release, so this file and its
// headers are compiled on the user's machine, against the user's PyTorch. They must stay valid C++17.

#include <ATen/record_function.h>
#include <c10/core/GradMode.h>
#include <c10/core/impl/TorchDispatchModeTLS.h>

#ifdef KPROF_DISTRIBUTED
#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>
#endif

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <string_view>
#include <unordered_set>

#include "op_encoder.h"
#include "shim_host.h"

// NOLINTBEGIN(modernize-use-ranges, modernize-use-starts-ends-with): C++17

namespace {

using kprof::record::Intake;
using kprof::record::OpEncoder;
using kprof::record::OpTag;

const kprof::record::ShimHost* recorder = nullptr;
std::array<at::CallbackHandle, 2> callbacks{};

bool is_in_fake_mode() {
  using Modes = c10::impl::TorchDispatchModeTLS;
  return Modes::any_modes_set() && Modes::get_mode(c10::impl::TorchDispatchModeKey::FAKE);
}

#ifdef KPROF_DISTRIBUTED
std::int64_t bytes_in(const c10::IValue& value) {
  std::int64_t bytes = 0;
  if (value.isTensor() && value.toTensor().defined() && value.toTensor().layout() == c10::kStrided)
    bytes = value.toTensor().numel() * value.toTensor().element_size();
  if (value.isList()) {
    for (const c10::IValue& item : value.toListRef()) bytes += bytes_in(item);
  }
  return bytes;
}

/// Every backend's collectives pass through the ops of c10d. Those take an output, if they have one, an input
/// and the group. A root or a peer is the first integer after these.
[[gnu::cold]] C10_NOINLINE void encode_collective(std::string_view name,
                                                  c10::ArrayRef<const c10::IValue> inputs, OpEncoder& op) {
  const auto* argument = std::find_if(inputs.begin(), inputs.end(), std::mem_fn(&c10::IValue::isObject));
  if (argument == inputs.end() || argument == inputs.begin()) return;
  const auto group = argument->toCustomClass<c10d::ProcessGroup>();
  const auto is = [&](std::string_view kind) { return name.substr(0, kind.size()) == kind; };

  const std::int64_t input = bytes_in(*(argument - 1));
  const std::int64_t output = bytes_in(inputs.front());
  const bool counts_output = output > 0 && (is("scatter") || is("reduce_scatter") || is("_reduce_scatter"));
  const bool has_peer =
      is("send") || name == "recv_" || is("broadcast") || name == "reduce_" || is("gather") || is("scatter");
  const auto* peer = std::find_if(argument, inputs.end(), std::mem_fn(&c10::IValue::isInt));

  const std::int64_t bytes = counts_output ? output : input;
  op.add(OpTag::collective);
  op.add_text(std::string_view(group->getGroupName()).substr(0, 256));
  op.add(name.find("barrier") == std::string_view::npos ? bytes : std::int64_t{0},
         std::int64_t{group->getSize()}, std::int64_t{group->getRank()},
         has_peer && peer != inputs.end() ? peer->toInt() : std::int64_t{-1});
}
#endif

/// A tensor subclass may refuse to give its shape, and a group its name. The op is recorded without that
/// part.
template <typename Encode>
void encode_part(OpEncoder& op, Encode encode) {
  const std::size_t before = op.size();
  try {
    encode();
  } catch (const std::exception&) {
    op.cut_back(before);
  }
  if (op.size() > kprof::record::max_op_bytes) op.cut_back(before);
}

/// PyTorch deletes one of these after each op. To take them from the heap would add to the overhead.
struct OpenRange final : at::ObserverContext {
  static void* operator new(std::size_t size);
  static void operator delete(void* range);

  std::uint64_t id = 0;
  int* depth = nullptr;  // null unless this op is counted there
  bool is_label = false;
};

struct RangeSlot {
  alignas(OpenRange) std::array<char, sizeof(OpenRange)> bytes;
  std::atomic<bool> is_taken;
};

std::array<RangeSlot, 32> range_slots;

void* OpenRange::operator new(std::size_t size) {
  for (RangeSlot& slot : range_slots) {
    if (!slot.is_taken.load(std::memory_order_relaxed) && !slot.is_taken.exchange(true)) return &slot;
  }
  return ::operator new(size);
}

void OpenRange::operator delete(void* range) {
  const auto offset =
      reinterpret_cast<std::uintptr_t>(range) - reinterpret_cast<std::uintptr_t>(&range_slots);
  if (offset >= sizeof range_slots) return ::operator delete(range);
  static_cast<RangeSlot*>(range)->is_taken.store(false, std::memory_order_release);
}

thread_local int op_depth = 0;

/// Without its callbacks PyTorch is as fast as if it had never been recorded.
[[gnu::cold]] C10_NOINLINE void detach() {
  static std::atomic<bool> has_tried = false;
  if (has_tried || has_tried.exchange(true)) return;
  for (const at::CallbackHandle callback : callbacks) at::disableCallback(callback);
}

std::unique_ptr<at::ObserverContext> begin_op(const at::RecordFunction& call) {
  const Intake intake = recorder->intake();
  if (intake == Intake::over) detach();
  // An asynchronous range ends whenever its future does, so it encloses nothing.
  if (intake != Intake::recording || call.isAsync() || is_in_fake_mode()) return nullptr;

  const bool is_backward = call.scope() == at::RecordScope::BACKWARD_FUNCTION;
  const std::string_view name = call.name();
  const auto thread = static_cast<std::int32_t>(is_backward ? call.forwardThreadId() : call.threadId());
  OpEncoder op;
  op.add_text(name.substr(0, kprof::record::max_op_bytes / 2));
  op.add(call.seqNr() < 0 ? -1 : thread, c10::GradMode::is_enabled());
  // Only an outermost op asks for its line: asking takes Python's lock, and those inside would get the same.
  int* const depth = recorder->source_line ? &op_depth : nullptr;
  if (const char* line = depth && *depth == 0 ? recorder->source_line() : nullptr) {
    op.add(OpTag::source);
    op.add_text(line);
  }
#ifdef KPROF_DISTRIBUTED
  if (constexpr std::string_view c10d = "c10d::"; C10_UNLIKELY(name.substr(0, c10d.size()) == c10d))
    encode_part(op, [&] { encode_collective(name.substr(c10d.size()), call.inputs(), op); });
#endif
  if (!is_backward && !call.inputs().empty())
    encode_part(op, [&] { op.add_values(OpTag::arguments, call.inputs().data(), call.inputs().size()); });
  // Compiling a model runs its ops on fake tensors. They do no work, and their FLOPs must not count.
  if (op.has_meta_tensor()) return nullptr;

  auto range = std::make_unique<OpenRange>();
  range->depth = depth;
  if (depth) ++*depth;
  range->id = recorder->begin_op(op.data(), op.size(), call.seqNr());
  return range;
}

std::unique_ptr<at::ObserverContext> begin_backward(const at::RecordFunction& call) {
  recorder->backward_ran();
  return begin_op(call);
}

/// `record_function("name")` is a label, unless it has tensors. So is "gloo:all_reduce", which lasts until
/// the collective is done, while the op that queued it returns at once.
std::unique_ptr<at::ObserverContext> begin(const at::RecordFunction& call) {
  if (call.scope() != at::RecordScope::USER_SCOPE) return begin_op(call);
  const bool has_tensors =
      std::any_of(call.inputs().begin(), call.inputs().end(), std::mem_fn(&c10::IValue::isTensor));
  if (std::strncmp(call.name(), "gloo:", 5) != 0 && (has_tensors || call.isAsync())) return begin_op(call);
  auto range = std::make_unique<OpenRange>();
  range->id = recorder->begin_label(call.name());
  range->is_label = true;
  return range;
}

void end(const at::RecordFunction& /*call*/, at::ObserverContext* context) {
  const auto* range = static_cast<const OpenRange*>(context);
  if (!range) return;
  if (range->id != 0) (range->is_label ? recorder->end_label : recorder->end_op)(range->id);
  if (range->depth && range->depth == &op_depth) --op_depth;
}

}  // namespace

// NOLINTEND(modernize-use-ranges, modernize-use-starts-ends-with)

void kprof_shim_attach(const kprof::record::ShimHost* host) {
  using Callback = at::RecordFunctionCallback;
  using Scope = at::RecordScope;
  recorder = host;
  std::unordered_set<Scope> others;
  for (int scope = 0; scope < static_cast<int>(Scope::NUM_SCOPES); ++scope)
    others.insert(static_cast<Scope>(scope));
  others.erase(Scope::BACKWARD_FUNCTION);
  // To gather an op's inputs is most of what PyTorch spends on a callback, and an autograd node's are not
  // needed.
  callbacks = {at::addGlobalCallback(Callback(begin, end).scopes(others).needsInputs(true)),
               at::addGlobalCallback(Callback(begin_backward, end).scopes({Scope::BACKWARD_FUNCTION}))};
}
