// What cuDNN's tensor, operation and graph descriptors mean. The graphs are one
// convolution followed by a chain of pointwise operations. Each constructor
// refuses what breaks a rule.
#pragma once

#include "Core/Array.h"
#include "Cudnn/Descriptor.h"

namespace amp::cudadouble {

struct Tensor {
  explicit Tensor(const Descriptor &descriptor);

  /// The same elements, indexed [N, spatial..., C].
  Array channelsLast(CUdeviceptr address) const;
  bool operator==(const Tensor &) const = default;

  int64_t uid, alignment;
  Element type;
  Dims dims, strides;
  bool isVirtual;
};

struct Convolution {
  explicit Convolution(const Descriptor &operation);

  /// All three arrays are packed channels-last.
  std::vector<float> compute(const std::vector<float> &input,
                             const std::vector<float> &filter) const;

  Tensor x, w, y;
  Dims strides, dilations, before, after;
  int64_t groups = 1;
  float alpha, beta;
};

struct Pointwise {
  explicit Pointwise(const Descriptor &operation);

  float compute(float first, float second) const;

  cudnnPointwiseMode_t mode;
  Tensor x, y;
  std::optional<Tensor> b;
  float alpha1, alpha2;
};

/// The device address of each tensor that is not virtual, by UID.
using Addresses = std::map<int64_t, CUdeviceptr>;

struct OperationGraph {
  explicit OperationGraph(const Descriptor &descriptor);

  const Tensor &output() const {
    return chain.empty() ? convolution.y : chain.back().y;
  }
  /// `key=value` words for the log.
  std::string summary() const;
  void compute(const Addresses &addresses, bool tf32) const;

  Convolution convolution;
  /// In the order that they apply.
  std::vector<Pointwise> chain;
  std::map<int64_t, Tensor> tensors;
};

} // namespace amp::cudadouble
