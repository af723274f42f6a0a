// Matrix products in f64.
#include "Cpu/Task.h"
#include "amp/Runtime/Threads.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace amp::rt::cpu {
namespace {

/// The columns of a row that are summed together, on the stack.
constexpr int64_t kTile = 256;
using Tile = std::array<double, kTile>;

double activate(Activation activation, double x) {
  if (activation == Activation::Relu)
    return x < 0 ? 0 : x;
  if (activation == Activation::GeluTanh)
    return 0.5 * x *
           (1 + std::tanh(std::sqrt(2 / std::numbers::pi) *
                          (x + 0.044715 * x * x * x)));
  return x;
}

int64_t indexOf(const View &view, int64_t batch, int64_t row, int64_t column) {
  return batch * view.strides[0] + row * view.strides[1] +
         column * view.strides[2];
}

class F64MatmulTask final : public Task {
public:
  F64MatmulTask(const MatmulStep &step, HostMemory &memory)
      : step(step), lhs(reinterpret_cast<double *>(
                        memory.address(step.lhs, sizeof(double)))),
        rhs(reinterpret_cast<double *>(
            memory.address(step.rhs, sizeof(double)))),
        bias(step.bias ? memory.address(*step.bias) : nullptr),
        residual(step.residual ? memory.address(*step.residual) : nullptr),
        out(memory.address(step.out)) {}

  void run(std::byte *) override {
    int64_t rows = step.out.dims[1], columns = step.out.dims[2];
    // Every row reads the whole of rhs.
    int64_t bytes =
        checkedByteSize(DType::F64, Dims{elementCount(step.lhs.dims), columns})
            .value_or(INT64_MAX);
    parallelFor(step.out.dims[0] * rows, bytes,
                [&](int64_t begin, int64_t end) {
                  // Tiles outermost, so that a panel of rhs stays in the cache.
                  for (int64_t column = 0; column < columns; column += kTile)
                    for (int64_t i = begin; i < end; ++i)
                      computeTile(i / rows, i % rows, column,
                                  std::min(kTile, columns - column));
                });
  }

private:
  void computeTile(int64_t batch, int64_t row, int64_t column,
                   int64_t count) const {
    Tile sums = {};
    int64_t stride = step.rhs.strides[2];
    for (int64_t k = 0; k < step.lhs.dims[2]; ++k) {
      double factor = lhs[indexOf(step.lhs, batch, row, k)];
      const double *terms = rhs + indexOf(step.rhs, batch, k, column);
      for (int64_t j = 0; j < count; ++j)
        sums[j] += factor * terms[j * stride];
    }

    DType type = step.out.type;
    int64_t width = byteWidth(type);
    Tile biases = {}, residuals = {};
    if (bias)
      convertElements(type, bias + column * width, DType::F64, biases.data(),
                      count);
    if (step.residual)
      convertElements(
          type, residual + indexOf(*step.residual, batch, row, column) * width,
          DType::F64, residuals.data(), count);
    for (int64_t j = 0; j < count; ++j)
      sums[j] =
          activate(step.activation,
                   step.alpha * sums[j] + step.beta * residuals[j] + biases[j]);
    convertElements(DType::F64, sums.data(), type,
                    out + indexOf(step.out, batch, row, column) * width, count);
  }

  const MatmulStep &step;
  const double *lhs, *rhs;
  const std::byte *bias, *residual;
  std::byte *out;
};

} // namespace

std::unique_ptr<Task> prepareF64Matmul(const MatmulStep &step,
                                       HostMemory &memory) {
  return std::make_unique<F64MatmulTask>(step, memory);
}

} // namespace amp::rt::cpu
