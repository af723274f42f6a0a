// What cuDNN's tensor, operation and graph descriptors mean. Each constructor
// refuses what breaks a rule.
#pragma once

#include "Core/Array.h"
#include "Cudnn/Descriptor.h"

namespace amp::cudadouble {

inline constexpr cudnnStatus_t kBad = CUDNN_STATUS_BAD_PARAM;

struct Tensor {
  explicit Tensor(const Descriptor &descriptor);

  Array at(CUdeviceptr address) const;
  /// The same elements, indexed [N, spatial..., C].
  Array channelsLast(CUdeviceptr address) const;
  /// Refuses what a convolution's graph cannot hold.
  void requireImage() const;
  bool operator==(const Tensor &) const = default;

  int64_t uid, alignment;
  Element type;
  Dims dims, strides;
  bool isVirtual, isByValue;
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

/// What a variant pack gives the tensors that are not virtual, by UID.
struct Bindings {
  std::map<int64_t, CUdeviceptr> addresses;
  std::map<int64_t, float> scalars;
};

struct OperationGraph {
  virtual ~OperationGraph() = default;

  virtual const Tensor &output() const = 0;
  /// Whether it has more than one operation.
  virtual bool isFused() const = 0;
  /// `key=value` words for the log.
  virtual std::string summary() const = 0;
  virtual void compute(const Bindings &bindings, bool tf32) const = 0;

  void addTensor(const Tensor &tensor, bool isVirtual);

  /// That of the first operation's operands.
  Element type = Element::F32;
  std::map<int64_t, Tensor> tensors;
};

/// One convolution, followed by a chain of pointwise operations.
struct ConvolutionGraph final : OperationGraph {
  explicit ConvolutionGraph(const Descriptor &descriptor);

  const Tensor &output() const override {
    return chain.empty() ? convolution.y : chain.back().y;
  }
  bool isFused() const override { return !chain.empty(); }
  std::string summary() const override;
  void compute(const Bindings &bindings, bool tf32) const override;

  Convolution convolution;
  /// In the order that they apply.
  std::vector<Pointwise> chain;
};

} // namespace amp::cudadouble
