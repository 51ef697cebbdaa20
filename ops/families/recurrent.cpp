
#include "core/text.h"
#include "ops/families/streaming.h"
#include "ops/families/tables.h"

namespace kprof {
namespace {

/// Each weight meets each token once going forward, and once for each of the two gradients going back.
Cost cost_of(const Operands& op, const Tensor& input, Count weights, Count outputs_per_token) {
  require(input.rank() > 0, "the input has no dimensions");
  const Count tokens = element_count(Dims(input.shape).first(input.rank() - 1));
  const Count elements = element_count(input.shape) + weights + tokens * outputs_per_token;
  const Work forward{2 * tokens * weights, elements * size_of(input.dtype)};
  const Generic problem{{{"tokens", Shape{tokens.value()}},
                         {"input", Shape{input.shape.back()}},
                         {"weights", Shape{weights.value()}}}};
  return {.work = contains(op.name(), "backward") ? forward + forward : forward,
          .problem = problem,
          .dtype = input.dtype,
          .backward = forward};
}

/// A whole sequence through all layers. The biases among the weights do no multiplying.
Cost sequence(Operands& op) {
  const Tensor input = op.tensor("input");
  TensorList matrices = op.tensor_list("weights").value_or(TensorList());
  for (const std::string_view name : {"weight_ih", "weight_hh"}) {
    if (const auto weight = op.optional_tensor(name)) matrices.push_back(*weight);
  }
  Count weights;
  for (const Tensor& matrix : matrices) weights += matrix.rank() == 2 ? element_count(matrix.shape) : 0;
  if (matrices.empty()) {
    weights = element_count(op.tensor("flat_weights").shape);
    op.bound_from_above("biases are counted as weights");
  }
  const Tensor state = op.tensor("hx");
  require(state.rank() > 0, "the hidden state has no dimensions");
  return cost_of(op, input, weights, Count(state.shape.back()) * (op.integer("bidirectional") == 1 ? 2 : 1));
}

/// PyProf marks a cell's `forward` with only its input and state.
template <int gates>
Cost cell(Operands& op) {
  const Tensor input = op.tensor("input");
  const Tensor state = op.tensor("hx");
  require(input.rank() > 0 && state.rank() > 0, "the input or the state has no dimensions");
  const Count hidden = state.shape.back();
  return cost_of(op, input, gates * hidden * (hidden + input.shape.back()), hidden);
}

/// The fused nonlinearity of a cell. It writes `results` tensors the size of the state.
template <int results>
Cost fused_gates(Operands& op) {
  const Tensor state = op.tensor("state");
  const Count more_results = (results - 1) * dense_bytes(state);
  return streaming_cost(state, state, results * element_count(state.shape),
                        bytes_of(op.named_tensors()) + more_results);
}

// clang-format off
constexpr auto layers = std::to_array<OpSpec>({
    {"_cudnn_rnn", "rnn", sequence, "input weights _ flat_weights hx _ _ _ _ _ _ _ _ bidirectional"},
    {"_cudnn_rnn_backward", "rnn", sequence, "input weights _ flat_weights hx _ _ _ _ _ _ _ _ _ _ _ _ bidirectional"},
    {"miopen_rnn", "rnn", sequence, "input weights _ hx _ _ _ _ _ _ _ bidirectional"},
    {"miopen_rnn_backward", "rnn", sequence, "input weights _ flat_weights hx _ _ _ _ _ _ _ _ _ _ _ bidirectional"},
    {"mkldnn_rnn_layer mkldnn_rnn_layer_backward", "rnn", sequence, "input weight_ih weight_hh _ _ hx"},
    {"LSTMCell.forward", "rnn", cell<4>, "input hx"},
    {"GRUCell.forward", "rnn", cell<3>, "input hx"},
    {"RNNCell.forward", "rnn", cell<1>, "input hx"},
});

// The workspace holds what the forward op saved, so it is left unnamed.
constexpr auto nonlinearities = std::to_array<OpSpec>({
    {"_thnn_fused_lstm_cell", "lstm_cell", fused_gates<2>, "input_gates hidden_gates state input_bias hidden_bias"},
    {"_thnn_fused_gru_cell", "gru_cell", fused_gates<1>, "input_gates hidden_gates state input_bias hidden_bias"},
    {"_thnn_fused_lstm_cell_backward _thnn_fused_lstm_cell_backward_impl", "lstm_cell", fused_gates<5>,
     "grad_hy grad_cy state cy"},
    {"_thnn_fused_gru_cell_backward", "gru_cell", fused_gates<7>, "state"},
});
// clang-format on

}  // namespace

std::span<const OpSpec> recurrent_ops() { return layers; }
std::span<const OpSpec> recurrent_gate_ops() { return nonlinearities; }

}  // namespace kprof
