// Elementwise functions that are too rare to earn a kernel.
#include "Guard.h"
#include "Routines/Elements.h"
#include "amp/Runtime/Routines.h"

#include <algorithm>

namespace amp::rt {

Expected<Tensor> mapReals(const Tensor &tensor, double (*function)(double)) {
  return guard([&]() -> Expected<Tensor> {
    auto values = readElements<double>(tensor);
    std::ranges::transform(values, values.begin(), function);
    return makeTensor(tensor.type, tensor.dims, values);
  });
}

Expected<Tensor> mapBits(const Tensor &lhs, const Tensor &rhs,
                         uint64_t (*function)(uint64_t, uint64_t)) {
  return guard([&]() -> Expected<Tensor> {
    auto values = readElements<uint64_t>(lhs);
    std::ranges::transform(values, readElements<uint64_t>(rhs), values.begin(),
                           function);
    return makeTensor(lhs.type, lhs.dims, values);
  });
}

} // namespace amp::rt
