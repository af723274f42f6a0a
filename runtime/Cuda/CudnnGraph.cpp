#include "Cuda/CudnnGraph.h"

#include "Plan/Views.h"

namespace amp::rt::cuda {
namespace {

cudnnDataType_t toCudnn(DType type) {
  if (type == DType::F32)
    return CUDNN_DATA_FLOAT;
  return type == DType::F16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
}

} // namespace

CudnnGraph::CudnnGraph(const CudnnTarget &target)
    : target(target),
      graph(*target.api, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR) {}

Descriptor &CudnnGraph::addPart(cudnnBackendDescriptorType_t type) {
  return parts.emplace_back(*target.api, type);
}

void CudnnGraph::finalizePart(Descriptor &part, const std::string &doing) {
  if (failure.ok())
    failure = part.finalize(doing);
}

const Descriptor &CudnnGraph::addTensor(const CudnnTensor &tensor) {
  Dims strides = tensor.strides.empty() ? channelsLastStrides(tensor.dims)
                                        : tensor.strides;
  bool isVirtual = tensor.storage == Storage::Virtual;
  if (!isVirtual)
    stored.push_back(tensor.id);
  text += std::to_string(tensor.id) + ":" + std::string(toString(tensor.type)) +
          " " + toString(tensor.dims) + " by " + toString(strides) + " at " +
          std::to_string(tensor.alignment) + ", ";

  Descriptor &part = addPart(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  part.set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, tensor.id)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE,
           toCudnn(tensor.type))
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, tensor.dims)
      .set(CUDNN_ATTR_TENSOR_STRIDES, strides)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, tensor.alignment)
      .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, isVirtual);
  if (tensor.storage == Storage::Host)
    part.set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, true);
  finalizePart(part, "describing a tensor");
  return part;
}

void CudnnGraph::addConvolution(const ConvStep &step, const Descriptor &input,
                                const Descriptor &filter,
                                const Descriptor &out) {
  for (const Dims *list :
       {&step.strides, &step.dilations, &step.padsBefore, &step.padsAfter})
    text += "window " + toString(*list) + ", ";
  Descriptor &window = addPart(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
  window
      .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE,
           CUDNN_DATA_FLOAT)
      // The other mode, which is the enum's zero, flips the filter.
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
           CUDNN_CROSS_CORRELATION)
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64,
           static_cast<int64_t>(step.strides.size()))
      .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, step.strides)
      .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, step.dilations)
      .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, step.padsBefore)
      .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, step.padsAfter);
  finalizePart(window, "describing the convolution's window");

  Descriptor &operation =
      addPart(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR);
  operation.set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, window)
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, input)
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, filter)
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, out)
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_TYPE_FLOAT,
           1.0F)
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, CUDNN_TYPE_FLOAT,
           0.0F);
  finalizePart(operation, "describing the convolution");
  operations.push_back(operation.get());
}

void CudnnGraph::addPointwise(cudnnPointwiseMode_t mode,
                              const Descriptor &first, const Descriptor *second,
                              const Descriptor &out) {
  text += "pointwise " + std::to_string(mode) + ", ";
  Descriptor &function = addPart(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
  function.set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
      .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE,
           CUDNN_DATA_FLOAT);
  finalizePart(function, "describing a pointwise function");

  Descriptor &operation = addPart(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function)
      .set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, first)
      .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, out);
  if (second)
    operation.set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, *second);
  finalizePart(operation, "describing a pointwise operation");
  operations.push_back(operation.get());
}

void CudnnGraph::addMatmul(const Descriptor &lhs, const Descriptor &rhs,
                           const Descriptor &out) {
  text += "matmul, ";
  Descriptor &sums = addPart(CUDNN_BACKEND_MATMUL_DESCRIPTOR);
  sums.set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);
  finalizePart(sums, "describing a matmul's sums");

  Descriptor &operation = addPart(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR);
  operation.set(CUDNN_ATTR_OPERATION_MATMUL_DESC, sums)
      .set(CUDNN_ATTR_OPERATION_MATMUL_ADESC, lhs)
      .set(CUDNN_ATTR_OPERATION_MATMUL_BDESC, rhs)
      .set(CUDNN_ATTR_OPERATION_MATMUL_CDESC, out);
  finalizePart(operation, "describing a matmul");
  operations.push_back(operation.get());
}

void CudnnGraph::addReduction(cudnnReduceTensorOp_t reduction,
                              const Descriptor &input, const Descriptor &out) {
  text += "reduction " + std::to_string(reduction) + ", ";
  Descriptor &function = addPart(CUDNN_BACKEND_REDUCTION_DESCRIPTOR);
  function
      .set(CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE,
           reduction)
      .set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE,
           CUDNN_DATA_FLOAT);
  finalizePart(function, "describing a reduction's function");

  Descriptor &operation = addPart(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR);
  operation.set(CUDNN_ATTR_OPERATION_REDUCTION_DESC, function)
      .set(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, input)
      .set(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, out);
  finalizePart(operation, "describing a reduction");
  operations.push_back(operation.get());
}

Status CudnnGraph::finalize() {
  AMP_TRY(failure);
  if (target.handle)
    graph.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE,
              target.handle);
  graph.setArray(CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                 operations.size(),
                 static_cast<const void *>(operations.data()));
  return graph.finalize("building the cuDNN graph");
}

} // namespace amp::rt::cuda
