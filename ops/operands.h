#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "ops/estimate.h"
#include "ops/op_table.h"

namespace kprof {

/// Thrown inside a cost model. `estimate` turns it into NoCost.
struct CannotModel : std::runtime_error {
  CannotModel(WhyNoCost kind, std::string_view reason) : std::runtime_error(std::string(reason)), why(kind) {}
  WhyNoCost why;
};

/// Gives up on the call unless its arguments meet `condition`.
inline void require(bool condition, std::string_view otherwise) {
  if (!condition) throw CannotModel(WhyNoCost::unexpected_arguments, otherwise);
}

[[noreturn]] inline void lack(std::string_view what) { throw CannotModel(WhyNoCost::missing_argument, what); }

/// A cost model's view of a call: its arguments by the names in the op's signature, whichever way the trace
/// recorded them. It remembers what had to be guessed.
class Operands {
 public:
  Operands(const OpSpec& spec, const OpCall& call, const Surroundings& surroundings);

  const OpSpec& spec() const { return spec_; }
  std::string_view name() const { return name_; }
  const Surroundings& surroundings() const { return surroundings_; }
  const Arguments& arguments() const { return *calls_.front().arguments; }
  bool is_python_call() const { return calls_.front().arguments->omits_defaults; }

  /// Tensors come with a type, guessed if need be. These give up if the argument is not a tensor.
  Tensor tensor(std::string_view name);
  /// Nothing for None, and for what may have been None.
  std::optional<Tensor> optional_tensor(std::string_view name);
  /// Looks in the enclosing ops if the call has no argument of this name.
  std::optional<Tensor> nearby_tensor(std::string_view name);
  /// Takes a value that was not recorded for a tensor without dimensions: emit_nvtx writes both as `[]`.
  Tensor tensor_or_scalar(std::string_view name);
  /// Those that the signature names, without `out`. Python's lists are flattened, so there it is all of them.
  TensorList named_tensors();
  /// Every tensor argument but `out`, in order, with lists opened.
  TensorList all_tensors();
  /// Nothing if the argument is no list, as where the trace flattens lists. The profiler gives the
  /// tensors of a list no type: `known` spares a guess.
  std::optional<TensorList> tensor_list(std::string_view name, Dtype known = Dtype::unknown);
  /// The first argument of the op that ran next, if that is a tensor.
  const Tensor* next_input() const { return surroundings_.next.first_tensor(); }

  /// These look in the enclosing ops too, and give nothing where no value was recorded. A lone integer is a
  /// list of one. `default_value` is the op's own default, for a Python call that leaves the argument out.
  std::optional<std::int64_t> integer(std::string_view name,
                                      std::optional<std::int64_t> default_value = {}) const;
  std::optional<IntegerList> integers(std::string_view name,
                                      std::optional<std::int64_t> default_value = {}) const;
  /// The positional arguments that are integers, in order.
  IntegerList all_integers() const;
  /// The first argument that is a list of integers.
  std::optional<IntegerList> first_integer_list() const;
  std::optional<double> real(std::string_view name) const;
  std::string_view text(std::string_view name) const;

  /// Does the op take this argument at all?
  bool takes(std::string_view name) const;
  /// Was the argument recorded as None, or left out of a Python call?
  bool is_none(std::string_view name) const;

  /// Was it passed, but its value left out of the trace, as that of a long list is?
  bool is_unrecorded(std::string_view name) const {
    return std::get_if<Unrecorded>(calls_.front().find(name)) != nullptr;
  }

  /// For the node of an autograd.Function, the call of that function, if the trace links them. What is
  /// guessed about it counts as guessed here.
  std::optional<Operands> forward();
  /// The cost of another op that does the same work. Its guesses count as this call's.
  Cost cost_as(std::string_view op, const Arguments& arguments);

  /// The type of the result: that of `out=` or `out_dtype` if given, and otherwise `usual`.
  Dtype result_dtype(Dtype usual) const;

  void assume(std::string_view what) { weaken(Accuracy::assumed, what); }
  void bound_from_above(std::string_view why) { weaken(Accuracy::upper_bound, why); }
  /// Marks `cost` with all that was assumed.
  void qualify(Cost& cost) const;

 private:
  /// A call and the overload that fits it.
  struct Bound {
    const Arguments* arguments;
    std::vector<std::string_view> parameters;

    const ArgumentValue* find(std::string_view name) const;
  };

  const ArgumentValue* find_recorded(std::string_view name) const;
  std::optional<Tensor> typed_tensor(const ArgumentValue* value, std::string_view name);
  Tensor typed(Tensor tensor, std::string_view name);
  Dtype guess_dtype(std::string_view name);
  void weaken(Accuracy accuracy, std::string_view why);

  const OpSpec& spec_;
  std::string_view name_;
  const Surroundings& surroundings_;
  std::vector<Bound> calls_;  // the call, then the ops around it
  Operands* node_ = nullptr;  // whose forward op this is
  Accuracy accuracy_ = Accuracy::exact;
  std::string caveat_;
};

/// The traffic of reading each distinct element once.
inline Count bytes_of(const Tensor& tensor) { return distinct_elements(tensor) * size_of(tensor.dtype); }
inline Count bytes_of(const std::optional<Tensor>& tensor) { return tensor ? bytes_of(*tensor) : 0; }
inline Count bytes_of(const TensorList& tensors) {
  Count bytes;
  for (const Tensor& tensor : tensors) bytes += bytes_of(tensor);
  return bytes;
}
/// The traffic of writing a dense result.
inline Count bytes_of(Dims shape, Dtype dtype) { return element_count(shape) * size_of(dtype); }
inline Count dense_bytes(const Tensor& tensor) { return bytes_of(tensor.shape, tensor.dtype); }

inline Count element_count(const TensorList& tensors) {
  Count elements;
  for (const Tensor& tensor : tensors) elements += element_count(tensor.shape);
  return elements;
}

}  // namespace kprof
