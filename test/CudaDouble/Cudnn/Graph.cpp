#include "Cudnn/Graph.h"

#include "Core/Arithmetic.h"

#include <algorithm>

namespace amp::cudadouble {

constexpr cudnnStatus_t kPattern = CUDNN_STATUS_NOT_SUPPORTED_GRAPH_PATTERN;

static const Descriptor &findConvolution(const Descriptor &graph) {
  for (const auto &operation :
       graph.attributes.at(CUDNN_ATTR_OPERATIONGRAPH_OPS).children)
    if (operation->kind ==
        CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR)
      return *operation;
  refuse(kPattern, "the graph has no convolution");
}

void OperationGraph::addTensor(const Tensor &tensor, bool isVirtual) {
  require(tensors.emplace(tensor.uid, tensor).second,
          CUDNN_STATUS_BAD_PARAM_DUPLICATED_ENTRIES, "two tensors have UID ",
          tensor.uid);
  require(tensor.isVirtual == isVirtual, kPattern, "tensor ", tensor.uid,
          isVirtual ? " must" : " cannot", " be virtual");
}

ConvolutionGraph::ConvolutionGraph(const Descriptor &descriptor)
    : convolution(findConvolution(descriptor)) {
  type = convolution.x.type;
  const auto &operations =
      descriptor.attributes.at(CUDNN_ATTR_OPERATIONGRAPH_OPS).children;
  std::vector<Pointwise> unordered;
  for (const auto &operation : operations)
    if (operation->kind == CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
      unordered.emplace_back(*operation);
  require(unordered.size() + 1 == operations.size(), kPattern,
          "all but one convolution must be pointwise operations");

  auto add = [&](const Tensor &tensor, bool isVirtual) {
    addTensor(tensor, isVirtual);
    tensor.requireImage();
    require(isVirtual || tensor.type == convolution.x.type,
            CUDNN_STATUS_NOT_SUPPORTED_DATA_TYPE, "tensor ", tensor.uid,
            " differs in type from the convolution's input");
  };
  add(convolution.x, false);
  add(convolution.w, false);
  add(convolution.y, !unordered.empty());
  while (!unordered.empty()) {
    auto next = std::ranges::find(unordered, output(), &Pointwise::x);
    require(next != unordered.end(), kPattern, "no operation takes tensor ",
            output().uid, ", as it was described, for its first operand");
    const Pointwise &step = chain.emplace_back(std::move(*next));
    unordered.erase(next);
    require(step.mode == CUDNN_POINTWISE_ADD ||
                step.mode == CUDNN_POINTWISE_RELU_FWD ||
                step.mode == CUDNN_POINTWISE_GELU_FWD ||
                step.mode == CUDNN_POINTWISE_GELU_APPROX_TANH_FWD,
            CUDNN_STATUS_NOT_SUPPORTED,
            "the double does not model pointwise mode ", step.mode,
            " after a convolution");
    if (step.b)
      add(*step.b, false);
    add(step.y, !unordered.empty());
  }
}

std::string ConvolutionGraph::summary() const {
  std::string operations = "conv";
  for (const Pointwise &step : chain) {
    if (step.b)
      operations += product(step.b->dims) == step.b->dims[1] &&
                            operations.find("bias") == std::string::npos
                        ? "+bias"
                        : "+add";
    else
      operations += step.mode == CUDNN_POINTWISE_RELU_FWD   ? "+relu"
                    : step.mode == CUDNN_POINTWISE_GELU_FWD ? "+gelu_erf"
                                                            : "+gelu";
  }
  return concat(
      "ops=", operations, " type=", nameOf(convolution.x.type),
      " layout=", convolution.strides.size() == 2 ? "NHWC" : "NDHWC",
      " x=", toString(convolution.x.dims), " w=", toString(convolution.w.dims),
      " y=", toString(convolution.y.dims), " groups=", convolution.groups);
}

void ConvolutionGraph::compute(const Bindings &bindings, bool tf32) const {
  const auto &addresses = bindings.addresses;
  // Reads a tensor, repeating its dimensions of size 1 to fill `shape`.
  auto read = [&](Tensor tensor, const Dims &shape) {
    for (size_t i = 0; i < shape.size(); ++i)
      if (tensor.dims[i] == 1)
        tensor.strides[i] = 0;
    tensor.dims = shape;
    return tensor.channelsLast(addresses.at(tensor.uid)).read<float>();
  };
  std::vector<float> input = read(convolution.x, convolution.x.dims);
  std::vector<float> filter = read(convolution.w, convolution.w.dims);
  if (tf32) {
    roundToTf32(input);
    roundToTf32(filter);
  }
  const Dims &shape = convolution.y.dims;
  std::vector<float> values = convolution.compute(input, filter);
  if (convolution.beta != 0) {
    std::vector<float> prior = read(convolution.y, shape);
    for (size_t i = 0; i < values.size(); ++i)
      values[i] += convolution.beta * prior[i];
  }
  for (const Pointwise &step : chain) {
    std::vector<float> second =
        step.b ? read(*step.b, shape) : std::vector<float>(values.size());
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = step.compute(values[i], second[i]);
  }
  output().channelsLast(addresses.at(output().uid)).write<float>(values);
}

} // namespace amp::cudadouble
