#include "ops/kernels/sparse_kernels.h"

#include "ops/kernels/name_table.h"

namespace kprof {

bool is_sparse_product(std::string_view kernel) {
  static const NameTable<bool> table{
      {true,
       "(cu|roc|hip)sparse|sparse_?gemm|(csr|csc|coo|bsr)_?(mm|mv|gemm)|(^|_|::)(sp(mm|mv|gemm)|sddmm)"},
      {true, "^_?bsr_.*dense"},  // PyTorch's own, in Triton
  };
  return table.find(parse_kernel_name(kernel)).has_value();
}

}  // namespace kprof
