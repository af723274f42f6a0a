#include "Support/Reference.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace amp::rt::test {
namespace {

using Real = long double;
using testing::AssertionResult;

/// The largest relative error of rounding to a type.
Real roundoff(DType type) {
  int digits = type == DType::F64   ? 53
               : type == DType::F32 ? 24
               : type == DType::F16 ? 11
                                    : 8;
  return std::ldexp(1.0L, -digits);
}

/// Steps through every index of `dims`, and is false after the last.
bool advance(Dims &index, const Dims &dims) {
  for (size_t axis = dims.size(); axis-- > 0; index[axis] = 0)
    if (++index[axis] < dims[axis])
      return true;
  return false;
}

struct Sum {
  Real value = 0, magnitude = 0;
  int64_t terms = 0;

  void add(Real term) {
    value += term;
    magnitude += std::fabs(term);
    ++terms;
  }
};

Real activate(Activation activation, Real x) {
  if (activation == Activation::Relu)
    return std::max<Real>(x, 0);
  if (activation == Activation::GeluTanh)
    return x / 2 *
           (1 + std::tanh(std::sqrt(2 / std::numbers::pi_v<Real>) *
                          (x + 0.044715L * x * x * x)));
  if (activation == Activation::GeluErf)
    return x / 2 * std::erfc(-x / std::numbers::sqrt2_v<Real>);
  if (activation == Activation::Relu6)
    return std::clamp<Real>(x, 0, 6);
  if (activation == Activation::Swish)
    return x / (1 + std::exp(-x));
  if (activation == Activation::HardSwish)
    return x * std::clamp<Real>(x + 3, 0, 6) / 6;
  return x;
}

struct Checker {
  /// The contents of every buffer after the run.
  std::vector<const std::byte *> buffers;
  bool roundsSums;

  Real at(const View &view, const Dims &index) const {
    int64_t offset = view.offset;
    for (size_t i = 0; i < index.size(); ++i)
      offset += index[i] * view.strides[i];
    double value = 0;
    convertElements(view.type,
                    buffers[view.buffer] + offset * byteWidth(view.type),
                    DType::F64, &value, 1);
    return value;
  }

  Sum products(const MatmulStep &step, const Dims &index) const {
    Sum sum;
    for (int64_t k = 0; k < step.lhs.dims[2]; ++k)
      sum.add(step.alpha * at(step.lhs, {index[0], index[1], k}) *
              at(step.rhs, {index[0], k, index[2]}));
    return sum;
  }

  Sum products(const ConvStep &step, const Dims &index) const {
    Dims window = step.filter.dims, tap(window.size());
    int64_t group = index[1] / (window[0] / step.groups);
    window[0] = 1;
    Sum sum;
    do {
      Dims pixel = {index[0], group * window[1] + tap[1]}, weight = tap;
      weight[0] = index[1];
      bool inside = true;
      for (size_t i = 0; i < step.strides.size(); ++i) {
        pixel.push_back(index[i + 2] * step.strides[i] +
                        tap[i + 2] * step.dilations[i] - step.padsBefore[i]);
        inside &= pixel.back() >= 0 && pixel.back() < step.input.dims[i + 2];
      }
      if (inside)
        sum.add(at(step.input, pixel) * at(step.filter, weight));
    } while (advance(tap, window));
    return sum;
  }

  template <typename LibraryStep>
  AssertionResult check(const LibraryStep &step, DType operandType, float beta,
                        size_t biasAxis) const {
    Real sumRoundoff =
        roundoff(operandType == DType::F64 ? DType::F64 : DType::F32);
    Real outRoundoff = roundoff(step.out.type);
    Dims index(step.out.dims.size());
    do {
      Sum sum = products(step, index);
      Real error = roundsSums ? outRoundoff * std::fabs(sum.value) : 0;
      if (step.bias)
        sum.add(at(*step.bias, {index[biasAxis]}));
      if (step.residual)
        sum.add(beta * at(*step.residual, index));
      // Eight roundings more cover alpha, beta and the activation, and GELU's
      // slope reaches 1.13.
      error = 1.13L * (error + (sum.terms + 8) * sumRoundoff * sum.magnitude);
      Real expected = activate(step.activation, sum.value),
           actual = at(step.out, index);
      error += outRoundoff * (std::fabs(expected) + error);
      if (step.out.type == DType::F16)
        error += 0x1p-25L; // Half the spacing of its subnormals.
      if (!(std::fabs(actual - expected) <= error))
        return testing::AssertionFailure()
               << "element " << testing::PrintToString(index) << " is "
               << actual << ", not " << expected << " within " << error;
    } while (advance(index, step.out.dims));
    return testing::AssertionSuccess();
  }

  AssertionResult operator()(const MatmulStep &step) const {
    return check(step, step.lhs.type, step.beta, 2);
  }
  AssertionResult operator()(const ConvStep &step) const {
    return check(step, step.input.type, 1, 1);
  }

  /// A row's softmax, and a bound on the relative error of each weight.
  std::pair<std::vector<Real>, Real> weigh(const AttentionStep &step,
                                           const Dims &row) const {
    std::vector<Real> weights, errors;
    Real error = 0, total = 0;
    for (int64_t key = 0; key < step.key.dims[2]; ++key) {
      Sum score;
      for (int64_t k = 0; k < step.key.dims[3]; ++k)
        score.add(step.scale * at(step.query, {row[0], row[1], row[2], k}) *
                  at(step.key, {row[0], row[1], key, k}));
      Real bias = step.bias ? at(*step.bias, {row[0], row[1], row[2], key}) : 0;
      // In f32 such a bias absorbs the score, and the sum is exactly the bias.
      bool absorbs = score.magnitude < std::fabs(bias) * 0x1p-25L;
      score.add(bias);
      weights.push_back(absorbs ? bias : score.value);
      errors.push_back(absorbs ? 0
                               : (score.terms + 8) * roundoff(DType::F32) *
                                     score.magnitude);
    }
    Real top = std::ranges::max(weights);
    for (size_t key = 0; key < weights.size(); ++key) {
      weights[key] = std::isinf(top) ? 0 : std::exp(weights[key] - top);
      total += weights[key];
      // A hidden key's error would excuse any result.
      if (weights[key] > 0)
        error = std::max(error, errors[key]);
    }
    for (Real &weight : weights)
      weight /= std::max<Real>(total, 1);
    // A GPU rounds the weights for its second product.
    return {weights, 2 * error + roundoff(step.out.type)};
  }

  AssertionResult operator()(const AttentionStep &step) const {
    Dims rows(step.out.dims.begin(), step.out.dims.end() - 1), row(3);
    do {
      auto [weights, weightError] = weigh(step, row);
      for (int64_t column = 0; column < step.out.dims[3]; ++column) {
        Sum sum;
        for (int64_t key = 0; key < std::ssize(weights); ++key)
          sum.add(weights[key] * at(step.value, {row[0], row[1], key, column}));
        Real actual = at(step.out, {row[0], row[1], row[2], column});
        Real error =
            sum.magnitude * (weightError + roundoff(step.out.type) +
                             (2 * sum.terms + 8) * roundoff(DType::F32));
        if (step.out.type == DType::F16)
          error += 0x1p-25L;
        if (!(std::fabs(actual - sum.value) <= error))
          return testing::AssertionFailure()
                 << "column " << column << " of row "
                 << testing::PrintToString(row) << " is " << actual << ", not "
                 << sum.value << " within " << error;
      }
    } while (advance(row, rows));
    return testing::AssertionSuccess();
  }

  /// The only kernel is PlanBuilder's, which is exact for a power of two.
  AssertionResult operator()(const KernelStep &step) const {
    auto viewOf = [](const KernelArgument &argument) {
      return View{argument.buffer,
                  DType::F32,
                  argument.byteOffset / 4,
                  {argument.byteSize / 4},
                  {1}};
    };
    View in = viewOf(step.arguments[0]), out = viewOf(step.arguments[1]);
    for (int64_t i = 0; i < in.dims[0]; ++i)
      if (at(out, {i}) != at(in, {i}) * step.scalars[1])
        return testing::AssertionFailure()
               << "element " << i << " was not scaled";
    return testing::AssertionSuccess();
  }
};

} // namespace

AssertionResult runsCorrectly(Executable &executable, PlanBuilder &builder,
                              bool roundsSums) {
  const Plan &plan = builder.plan;
  std::vector<Tensor> inputs = builder.randomInputs();
  Expected<std::vector<Tensor>> outputs = executable.run(inputs);
  if (!outputs.ok())
    return testing::AssertionFailure() << outputs.status().message();

  Checker checker{{}, roundsSums};
  for (const Buffer &buffer : plan.buffers)
    checker.buffers.push_back(buffer.constant.get());
  for (size_t i = 0; i < inputs.size(); ++i)
    checker.buffers[plan.inputs[i].buffer] = inputs[i].data.data();
  for (size_t i = 0; i < plan.outputs.size(); ++i)
    checker.buffers[plan.outputs[i].buffer] = outputs->at(i).data.data();
  for (size_t i = 0; i < plan.steps.size(); ++i)
    if (AssertionResult result = std::visit(checker, plan.steps[i].work);
        !result)
      return result << " in step " << i;
  return testing::AssertionSuccess();
}

} // namespace amp::rt::test
