// Builds small plans without the compiler.
#pragma once

#include "amp/Runtime/Plan.h"

#include <functional>
#include <map>
#include <random>

namespace amp::rt::test {

struct MatmulSpec {
  int64_t batch = 1, m = 5, k = 24, n = 16;
  /// Empty for row-major.
  Dims lhsStrides, rhsStrides, outStrides, residualStrides;
  /// Elements before each view in its buffer.
  int64_t offset = 0;
  bool bias = false, residual = false;
  Activation activation = Activation::None;
  float alpha = 1, beta = 1;
  bool f32Out = false;
  /// By default rhs and bias are constants, and the others inputs.
  bool swapsConstants = false;
};

struct ConvSpec {
  Dims input = {2, 8, 7, 6}, filter = {16, 8, 3, 3};
  /// Empty for ones, or for zeros in the case of the pads.
  Dims strides, dilations, padsBefore, padsAfter;
  int64_t offset = 0;
  bool bias = false, residual = false;
  Activation activation = Activation::None;
  bool swapsConstants = false;
};

struct AttentionSpec {
  int64_t batch = 2, heads = 3, queries = 5, keys = 7, depth = 16, width = 8;
  /// Query, key and value are columns of one [batch, keys, ...] array, and out
  /// is in the order [batch, queries, heads, width].
  bool isMerged = false;
  /// Every head has the same key and value.
  bool sharesKeys = false;
  int64_t offset = 0;
  /// Whether the bias varies with the batch, the head and the query. Empty for
  /// no bias.
  std::vector<bool> biasVaries;
  /// The bias has the operands' type, and not f32.
  bool lowBias = false;
  /// Makes the bias a constant, from a row's number and a key's.
  std::function<float(int64_t, int64_t)> mask;
  float scale = 0.7F;
};

/// Host kernels that were compiled with the tests.
struct KernelTable final : HostCode {
  HostKernel find(const std::string &symbol) const override;
  std::map<std::string, HostKernel> kernels;
};

/// Every view gets a buffer of its own, and every slot is an input or an
/// output, so a run shows all that each step read and wrote.
class PlanBuilder {
public:
  enum class Role : uint8_t { Input, Constant, Output };

  explicit PlanBuilder(Target target);

  /// Constants get random values. Empty strides mean row-major.
  View addView(Role role, DType type, const Dims &dims, Dims strides = {},
               int64_t offset = 0);

  // The references last until the next step is added.
  MatmulStep &addMatmul(DType type, const MatmulSpec &spec = {});
  ConvStep &addConv(DType type, const ConvSpec &spec = {});
  AttentionStep &addAttention(DType type, const AttentionSpec &spec = {});
  /// A kernel that multiplies a packed f32 view by `factor`.
  KernelStep &addScale(const View &in, int64_t factor);

  /// Different values at each call.
  std::vector<Tensor> randomInputs();

  std::shared_ptr<const Plan> share() const {
    return std::make_shared<Plan>(plan);
  }

  Plan plan;

private:
  View addBias(DType type, const AttentionSpec &spec);
  Tensor randomTensor(DType type, int64_t count);

  std::mt19937 random{1};
};

} // namespace amp::rt::test
