// Builds the operation graphs that cuDNN plans.
#pragma once

#include "Cuda/CudnnDescriptor.h"
#include "amp/Runtime/Plan.h"

#include <deque>

namespace amp::rt::cuda {

/// What cuDNN plans for: a GPU through its handle, or, with no GPU, a finalized
/// description of one. Exactly one is set.
struct CudnnTarget {
  const CudnnApi *api = nullptr;
  cudnnHandle_t handle = nullptr;
  const Descriptor *deviceProperties = nullptr;
};

/// A tensor packed channels-last.
struct CudnnTensor {
  int64_t id = 0;
  DType type = DType::F32;
  Dims dims;
  int64_t alignment = 16;
  /// Passed between two operations, and never stored.
  bool isVirtual = false;
};

/// Owns a graph and every descriptor that it refers to. After a failure the
/// adders do nothing useful, and `finalize` reports that failure.
class CudnnGraph {
public:
  explicit CudnnGraph(const CudnnTarget &target);

  const Descriptor &addTensor(const CudnnTensor &tensor);
  /// Takes the strides, dilations and pads from `step`. Sums are in f32.
  void addConvolution(const ConvStep &step, const Descriptor &input,
                      const Descriptor &filter, const Descriptor &out);
  /// `second` is null for a unary operation. Arithmetic is in f32.
  void addPointwise(cudnnPointwiseMode_t mode, const Descriptor &first,
                    const Descriptor *second, const Descriptor &out);
  Status finalize();

  const Descriptor &descriptor() const { return graph; }

private:
  Descriptor &addPart(cudnnBackendDescriptorType_t type);
  void finalizePart(Descriptor &part, const std::string &doing);

  CudnnTarget target;
  /// A deque, so that references to earlier parts stay valid.
  std::deque<Descriptor> parts;
  std::vector<cudnnBackendDescriptor_t> operations;
  Descriptor graph;
  Status failure;
};

} // namespace amp::rt::cuda
