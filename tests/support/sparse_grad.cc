// Stands for a kernel file of Paddle's: an Embedding's gradient, as rows.
#include "paddle/phi/backends/cpu/cpu_context.h"
#include "paddle/phi/core/kernel_registry.h"
#include "paddle/phi/core/selected_rows.h"

namespace phi {
template <typename T, typename Context>
void RowsOfGradientKernel(const Context& context, const DenseTensor& ids, const DenseTensor& table,
                          const DenseTensor& above, int64_t padding, SelectedRows* gradient) {
  const int64_t* id = ids.data<int64_t>();
  const int64_t width = table.dims()[1];
  gradient->set_height(table.dims()[0]);
  gradient->set_rows({id, id + ids.numel()});
  gradient->mutable_value()->Resize({ids.numel(), width});
  T* values = context.template Alloc<T>(gradient->mutable_value());
  for (int64_t n = 0; n < above.numel(); ++n) {
    values[n] = id[n / width] == padding ? 0 : above.data<T>()[n];
  }
}
}  // namespace phi

PD_REGISTER_KERNEL(
    embedding_sparse_grad, CPU, ALL_LAYOUT, phi::RowsOfGradientKernel, float, double) {}
