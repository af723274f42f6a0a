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

enum class Storage : uint8_t {
  Device,
  /// Passed between two operations, and never stored.
  Virtual,
  /// A scalar that is read when the graph is launched.
  Host
};

struct CudnnTensor {
  int64_t id = 0;
  DType type = DType::F32;
  Dims dims;
  /// Empty for a tensor packed channels-last.
  Dims strides;
  int64_t alignment = 16;
  Storage storage = Storage::Device;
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
  /// Of the last two dimensions. Sums are in f32.
  void addMatmul(const Descriptor &lhs, const Descriptor &rhs,
                 const Descriptor &out);
  /// Over the dimensions in which `out` has a size of 1, in f32.
  void addReduction(cudnnReduceTensorOp_t reduction, const Descriptor &input,
                    const Descriptor &out);
  Status finalize();

  const Descriptor &descriptor() const { return graph; }
  /// The tensors that need an address.
  const std::vector<int64_t> &storedIds() const { return stored; }
  /// All that was added, in the order that it was.
  const std::string &signature() const { return text; }

  const CudnnTarget target;

private:
  Descriptor &addPart(cudnnBackendDescriptorType_t type);
  void finalizePart(Descriptor &part, const std::string &doing);

  /// A deque, so that references to earlier parts stay valid.
  std::deque<Descriptor> parts;
  std::vector<cudnnBackendDescriptor_t> operations;
  Descriptor graph;
  std::vector<int64_t> stored;
  std::string text;
  Status failure;
};

} // namespace amp::rt::cuda
