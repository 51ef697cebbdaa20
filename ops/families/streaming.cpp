#include "ops/families/streaming.h"

#include <algorithm>

#include "core/text.h"

namespace kprof {

Cost streaming_cost(const Tensor& subject, const Tensor& output, Count flops, Count read) {
  Generic problem{{{"shape", subject.shape}}};
  if (output.shape != subject.shape) problem.params.push_back({"out", output.shape});
  if (output.dtype != subject.dtype) problem.params.push_back({"to", name_of(output.dtype)});
  const Count written = dense_bytes(output);
  return {.work = {flops, read + written},
          .problem = std::move(problem),
          .dtype = subject.dtype,
          .output_shape = output.shape,
          .backward = Work{flops, read + 2 * written}};
}

Count bytes_of_each(Operands& op, std::string_view names) {
  Count bytes;
  for (const std::string_view name : split(names, ' ')) bytes += bytes_of(op.optional_tensor(name));
  return bytes;
}

std::size_t axis_of(std::int64_t dim, const Tensor& tensor) {
  const std::int64_t rank = std::max<std::int64_t>(std::ssize(tensor.shape), 1);
  require(dim >= -rank && dim < rank, "a dimension is out of range");
  return dim < 0 ? dim + rank : dim;
}

std::size_t axis_argument(Operands& op, const Tensor& tensor, std::int64_t usual) {
  const std::optional<std::int64_t> dim = op.integer("dim", usual);
  if (!dim && tensor.rank() > 1) op.assume("dimension not recorded");
  return axis_of(dim.value_or(usual), tensor);
}

Dtype requested_dtype(const Operands& op, Dtype usual) {
  const Dtype stated = dtype_from_scalar_type(op.integer("dtype").value_or(-1));
  return op.result_dtype(stated == Dtype::unknown ? usual : stated);
}

}  // namespace kprof
