#include "TensorData.h"

#include "amp/Dialect/ConstantStreams.h"
#include "amp/Support/Limits.h"

using namespace mlir;
using namespace amp;
using namespace amp::onnx_format;
using onnx::TensorProto;

namespace {
struct TensorWalk {
  template <typename Item>
  void each(google::protobuf::RepeatedPtrField<Item> *items) const {
    for (Item &item : *items)
      walk(item);
  }
  void walk(TensorProto &tensor) const { visit(tensor); }
  void walk(onnx::SparseTensorProto &sparse) const {
    if (visitSparse)
      visitSparse(sparse);
    if (sparse.has_values())
      visit(*sparse.mutable_values());
    if (sparse.has_indices())
      visit(*sparse.mutable_indices());
  }
  void walk(onnx::AttributeProto &attribute) const {
    if (visitAttribute)
      visitAttribute(attribute);
    if (attribute.has_t())
      walk(*attribute.mutable_t());
    if (attribute.has_sparse_tensor())
      walk(*attribute.mutable_sparse_tensor());
    if (attribute.has_g())
      walk(*attribute.mutable_g());
    each(attribute.mutable_tensors());
    each(attribute.mutable_sparse_tensors());
    each(attribute.mutable_graphs());
  }
  void walk(onnx::NodeProto &node) const { each(node.mutable_attribute()); }
  void walk(onnx::GraphProto &graph) const {
    each(graph.mutable_initializer());
    each(graph.mutable_sparse_initializer());
    each(graph.mutable_node());
  }
  void walk(onnx::FunctionProto &function) const {
    each(function.mutable_node());
    each(function.mutable_attribute_proto());
  }
  void walk(onnx::TrainingInfoProto &training) const {
    if (training.has_initialization())
      walk(*training.mutable_initialization());
    if (training.has_algorithm())
      walk(*training.mutable_algorithm());
  }

  void walk(onnx::ModelProto &model) const {
    walk(*model.mutable_graph());
    each(model.mutable_functions());
    each(model.mutable_training_info());
  }

  function_ref<void(TensorProto &)> visit;
  function_ref<void(onnx::AttributeProto &)> visitAttribute;
  function_ref<void(onnx::SparseTensorProto &)> visitSparse;
};
} // namespace

void onnx_format::forEachTensor(onnx::ModelProto &model,
                                function_ref<void(TensorProto &)> visit) {
  TensorWalk{visit}.walk(model);
}

void onnx_format::forEachAttribute(
    onnx::ModelProto &model, function_ref<void(onnx::AttributeProto &)> visit) {
  TensorWalk{[](TensorProto &) {}, visit}.walk(model);
}

FailureOr<RankedTensorType>
onnx_format::importTensorType(const TensorProto &tensor, MLIRContext *context,
                              ErrorFn error) {
  if (tensor.dims_size() > limits::kRank)
    return error() << "has " << tensor.dims_size() << " axes, and the limit is "
                   << limits::kRank;
  double volume = 1;
  for (int64_t size : tensor.dims()) {
    volume *= static_cast<double>(std::max<int64_t>(size, 1));
    if (size < 0 || volume > limits::kElements)
      return error() << "has the impossible size " << size;
  }
  if (!tensor.data_type() || !TensorProto::DataType_IsValid(tensor.data_type()))
    return error() << "has the unknown element type " << tensor.data_type();
  return RankedTensorType::get(llvm::to_vector(tensor.dims()),
                               importElement(tensor.data_type(), context));
}

static uint64_t countBits(int32_t type) {
  switch (type) {
  case TensorProto::INT2:
  case TensorProto::UINT2:
    return 2;
  case TensorProto::INT4:
  case TensorProto::UINT4:
  case TensorProto::FLOAT4E2M1:
    return 4;
  case TensorProto::INT16:
  case TensorProto::UINT16:
  case TensorProto::FLOAT16:
  case TensorProto::BFLOAT16:
    return 16;
  case TensorProto::INT32:
  case TensorProto::UINT32:
  case TensorProto::FLOAT:
    return 32;
  case TensorProto::INT64:
  case TensorProto::UINT64:
  case TensorProto::DOUBLE:
  case TensorProto::COMPLEX64:
    return 64;
  case TensorProto::COMPLEX128:
    return 128;
  default:
    return 8;
  }
}

static uint64_t countElements(const TensorProto &tensor) {
  uint64_t count = 1;
  for (int64_t size : tensor.dims())
    count *= size;
  return count;
}

std::optional<uint64_t> onnx_format::countRawBytes(const TensorProto &tensor) {
  if (tensor.data_type() == TensorProto::STRING)
    return std::nullopt;
  return llvm::divideCeil(countElements(tensor) * countBits(tensor.data_type()),
                          8);
}

static LogicalResult checkSparseShape(const onnx::SparseTensorProto &sparse,
                                      MLIRContext *context, ErrorFn error) {
  TensorProto dense;
  dense.set_data_type(TensorProto::FLOAT);
  *dense.mutable_dims() = sparse.dims();
  if (failed(importTensorType(dense, context, error)))
    return failure();
  // An index is one number, or one for each axis.
  uint64_t values = countElements(sparse.values());
  uint64_t numbers = sparse.has_indices() ? countElements(sparse.indices()) : 0;
  if (numbers != values && numbers != values * sparse.dims_size())
    return error() << "has " << values << " values, but its indices hold "
                   << numbers << " numbers";
  return success();
}

LogicalResult onnx_format::checkTensors(onnx::ModelProto &model,
                                        MLIRContext *context) {
  bool isSound = true;
  auto blame = [&](StringRef kind, const TensorProto &tensor) {
    return emitError(UnknownLoc::get(context))
           << "the " << kind << " '" << tensor.name() << "' ";
  };
  auto checkDense = [&](TensorProto &tensor) {
    auto error = [&] { return blame("tensor", tensor); };
    // A custom op may hold a type that is newer than this program.
    if (isSound && tensor.data_type() &&
        TensorProto::DataType_IsValid(tensor.data_type()))
      isSound = succeeded(importTensorType(tensor, context, error)) &&
                succeeded(checkTensorData(tensor, error));
  };
  auto checkSparse = [&](onnx::SparseTensorProto &sparse) {
    auto error = [&] { return blame("sparse tensor", sparse.values()); };
    isSound = isSound && succeeded(checkSparseShape(sparse, context, error));
  };
  TensorWalk{checkDense, nullptr, checkSparse}.walk(model);
  return success(isSound);
}

/// A typed field holds narrow elements in the low bytes of wide ones, and those
/// under a byte packed.
static void forEachField(
    const TensorProto &tensor,
    function_ref<void(ArrayRef<char> bytes, size_t stride, size_t width)>
        visit) {
  size_t width = std::max<size_t>(countBits(tensor.data_type()) / 8, 1);
  auto offer = [&](const auto &field) {
    size_t stride = sizeof(field[0]);
    if (!field.empty())
      visit(
          {reinterpret_cast<const char *>(field.data()), field.size() * stride},
          stride, std::min(width, stride));
  };
  offer(tensor.float_data());
  offer(tensor.double_data());
  offer(tensor.int32_data());
  offer(tensor.int64_data());
  offer(tensor.uint64_data());
}

LogicalResult onnx_format::checkTensorData(const TensorProto &tensor,
                                           ErrorFn error) {
  std::optional<uint64_t> want = countRawBytes(tensor);
  if (!want) {
    if (std::cmp_equal(tensor.string_data_size(), countElements(tensor)))
      return success();
    return error() << "holds " << tensor.string_data_size()
                   << " strings, but its shape needs " << countElements(tensor);
  }
  uint64_t held = tensor.raw_data().size();
  if (!held)
    forEachField(tensor,
                 [&](ArrayRef<char> bytes, size_t stride, size_t width) {
                   held += bytes.size() / stride * width;
                 });
  if (held == *want || tensor.data_location() == TensorProto::EXTERNAL)
    return success();
  InFlightDiagnostic message = error();
  MLIRContext *context =
      message.getUnderlyingDiagnostic()->getLocation().getContext();
  return message << "holds " << held << " bytes, but "
                 << RankedTensorType::get(
                        llvm::to_vector(tensor.dims()),
                        importElement(tensor.data_type(), context))
                 << " needs " << *want;
}

ElementsAttr onnx_format::importTensor(const TensorProto &tensor,
                                       RankedTensorType type, StringRef name,
                                       std::shared_ptr<const void> owner) {
  ConstantBytes data{{tensor.raw_data().data(), tensor.raw_data().size()},
                     std::move(owner)};
  if (data.bytes.empty()) {
    auto packed = std::make_shared<std::vector<char>>();
    forEachField(
        tensor, [&](ArrayRef<char> bytes, size_t stride, size_t width) {
          if (stride == width && bytes.size() == countRawBytes(tensor)) {
            data.bytes = bytes;
            return;
          }
          for (size_t at = 0; at < bytes.size(); at += stride)
            llvm::append_range(*packed, bytes.slice(at, width));
        });
    if (data.bytes.empty())
      data = {*packed, packed};
  }
  return makeElements(type, name, std::move(data));
}

void onnx_format::resetTensor(ShapedType type, TensorProto &tensor) {
  tensor.set_data_type(exportElement(type.getElementType()));
  tensor.mutable_dims()->Assign(type.getShape().begin(), type.getShape().end());
  // Clearing a field would keep its memory.
  google::protobuf::RepeatedField<float>().Swap(tensor.mutable_float_data());
  std::string().swap(*tensor.mutable_raw_data());
  tensor.clear_raw_data();
  tensor.clear_double_data();
  tensor.clear_int32_data();
  tensor.clear_external_data();
  if (tensor.data_location() == TensorProto::EXTERNAL)
    tensor.clear_data_location();
}

void onnx_format::exportTensor(ElementsAttr elements, TensorProto &tensor) {
  // The elements may be read from the tensor itself.
  std::string bytes(
      elements.getNumElements() * getByteWidth(elements.getElementType()), 0);
  readInParallel(getReader(elements), 0, {bytes.data(), bytes.size()});
  resetTensor(elements.getShapedType(), tensor);
  tensor.set_raw_data(std::move(bytes));
}
