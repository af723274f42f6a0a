// One call of cublasLtMatmul: its descriptors and its algorithm.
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
  /// Fails if no algorithm takes the step. Alignments come from the views'
  /// offsets, so the address of `out` need not be known yet.
  static Expected<CublasLtProduct> create(const Device &device,
                                          const MatmulStep &step,
                                          CUdeviceptr bias, bool tf32);

  int64_t workspaceBytes() const {
    return static_cast<int64_t>(chosen.workspaceSize);
  }
  Status enqueue(const MatmulAddresses &addresses, CUdeviceptr workspace) const;

private:
  using Layout = CublasLtOwned<cublasLtMatrixLayout_t>;

  explicit CublasLtProduct(const Device &device) : device(&device) {}
  Status describeOperation(const MatmulStep &step, CUdeviceptr bias, bool tf32);
  Status describeMatrix(const View &view, Layout &layout) const;
  Status chooseAlgorithm(const MatmulStep &step);

  const Device *device;
  CublasLtOwned<cublasLtMatmulDesc_t> operation;
  Layout a, b, c, d;
  cublasLtMatmulHeuristicResult_t chosen = {};
  float alpha = 1, beta = 0;
  bool isDouble = false, hasResidual = false;
};

} // namespace amp::rt::cuda
