// One call of cublasLtMatmul: its descriptors and the algorithms that take it.
#pragma once

#include "Cuda/Device.h"
#include "amp/Runtime/Plan.h"

namespace amp::rt::cuda {

/// Device addresses of a MatmulStep's views.
struct MatmulAddresses {
  CUdeviceptr lhs = 0, rhs = 0, out = 0, residual = 0;
};

class CublasLtProduct {
public:
  using Algorithm = cublasLtMatmulHeuristicResult_t;

  /// Fails if no algorithm takes the step. Alignments come from the views'
  /// offsets, so their addresses need not be known yet.
  static Expected<CublasLtProduct> create(const Device &device,
                                          const MatmulStep &step,
                                          CUdeviceptr bias, bool tf32);

  /// The best-ranked first. All of them sum in f32, or in f64.
  const std::vector<Algorithm> &algorithms() const { return ranked; }
  /// All that the algorithms and their speed depend on.
  const std::string &signature() const { return text; }

  Status enqueue(const Algorithm &chosen, const MatmulAddresses &addresses,
                 CUdeviceptr workspace) const;

private:
  using Layout = CublasLtOwned<cublasLtMatrixLayout_t>;

  explicit CublasLtProduct(const Device &device) : device(&device) {}
  Status describeOperation(const MatmulStep &step, CUdeviceptr bias, bool tf32);
  Status describeMatrix(const View &view, Layout &layout);
  Status rankAlgorithms(const MatmulStep &step);

  const Device *device;
  CublasLtOwned<cublasLtMatmulDesc_t> operation;
  Layout a, b, c, d;
  std::vector<Algorithm> ranked;
  std::string text;
  float alpha = 1, beta = 0;
  bool isDouble = false, hasResidual = false;
};

} // namespace amp::rt::cuda
