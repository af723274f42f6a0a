#include "Messages.h"

#include "amp/Dialect/Constants.h"
#include "amp/Support/Limits.h"
#include "llvm/Support/Endian.h"

using namespace mlir;

namespace amp::tf {

/// A few values may stand for a tensor of any size, and are written out.
static constexpr size_t kMostExpandedBytes = size_t{1} << 31;
/// One value stays one until it is needed, but several are filled out at once.
static constexpr size_t kMostFilledBytes = size_t{1} << 28;

const AttrValue *findAttr(const Attrs &attrs, StringRef name) {
  // Of two entries with one key, a map keeps the last.
  for (const Attr &attr : llvm::reverse(attrs))
    if (attr.key() == name)
      return &attr.value();
  return nullptr;
}

const AttrValue &getAttr(const Node &node, StringRef name) {
  const AttrValue *value = findAttr(node.attr(), name);
  return value ? *value : AttrValue::default_instance();
}

AttrValue &editAttr(Node &node, StringRef name) {
  for (Attr &attr : llvm::reverse(*node.mutable_attr()))
    if (attr.key() == name)
      return *attr.mutable_value();
  Attr *attr = node.add_attr();
  attr->set_key(name);
  return *attr->mutable_value();
}

void eraseAttr(Attrs &attrs, StringRef name) {
  attrs.erase(
      std::remove_if(attrs.begin(), attrs.end(),
                     [&](const Attr &attr) { return attr.key() == name; }),
      attrs.end());
}

void forEachFunctionName(const Node &node,
                         function_ref<void(StringRef)> visit) {
  SmallVector<const Attrs *> pending = {&node.attr()};
  auto follow = [&](const FunctionRef &function) {
    visit(function.name());
    pending.push_back(&function.attr());
  };
  while (!pending.empty())
    for (const Attr &attr : *pending.pop_back_val()) {
      if (attr.value().has_func())
        follow(attr.value().func());
      llvm::for_each(attr.value().list().func(), follow);
    }
}

DataType dereference(DataType type) {
  static constexpr int kReference = DT_FLOAT_REF - DT_FLOAT;
  return type > kReference ? static_cast<DataType>(type - kReference) : type;
}

Type importElement(DataType type, MLIRContext *context) {
  Builder b(context);
  switch (type = dereference(type)) {
  case DT_HALF:
    return b.getF16Type();
  case DT_BFLOAT16:
    return b.getBF16Type();
  case DT_FLOAT:
    return b.getF32Type();
  case DT_DOUBLE:
    return b.getF64Type();
  case DT_BOOL:
    return b.getI1Type();
  case DT_INT8:
    return b.getI8Type();
  case DT_INT16:
    return b.getI16Type();
  case DT_INT32:
    return b.getI32Type();
  case DT_INT64:
    return b.getI64Type();
  case DT_UINT8:
    return b.getIntegerType(8, /*isSigned=*/false);
  case DT_UINT16:
    return b.getIntegerType(16, /*isSigned=*/false);
  case DT_UINT32:
    return b.getIntegerType(32, /*isSigned=*/false);
  case DT_UINT64:
    return b.getIntegerType(64, /*isSigned=*/false);
  default:
    return amp::OpaqueType::get(
        context, type != DT_INVALID && DataType_IsValid(type)
                     ? StringRef(DataType_Name(type)).drop_front(3).lower()
                     : "unknown");
  }
}

DataType exportElement(Type element) {
  for (int type = DT_FLOAT; type <= DT_UINT64; ++type)
    if (isPlainElement(element) &&
        importElement(static_cast<DataType>(type), element.getContext()) ==
            element)
      return static_cast<DataType>(type);
  return DT_INVALID;
}

static SmallVector<int64_t> readSizes(const TensorShape &shape) {
  return llvm::map_to_vector(shape.dim(), [](const TensorShape::Dim &dim) {
    return dim.size() < 0 ? ShapedType::kDynamic : dim.size();
  });
}

std::string findExcess(const TensorShape &shape) {
  SmallVector<int64_t> sizes = readSizes(shape);
  return limits::findExcess(sizes);
}

TensorType importShape(const TensorShape *shape, Type element) {
  if (!shape || shape->unknown_rank() || !findExcess(*shape).empty())
    return UnrankedTensorType::get(element);
  return RankedTensorType::get(readSizes(*shape), element);
}

/// A typed field holds narrow elements in the low bytes of wide ones.
static std::vector<char> packValues(const Tensor &tensor, size_t width) {
  std::vector<char> packed;
  auto pack = [&](const auto &field) {
    for (const auto &value : field)
      llvm::append_range(packed,
                         ArrayRef(reinterpret_cast<const char *>(&value),
                                  std::min(width, sizeof(value))));
  };
  switch (dereference(tensor.dtype())) {
  case DT_HALF:
  case DT_BFLOAT16:
    pack(tensor.half_val());
    break;
  case DT_FLOAT:
    pack(tensor.float_val());
    break;
  case DT_DOUBLE:
    pack(tensor.double_val());
    break;
  case DT_BOOL:
    pack(tensor.bool_val());
    break;
  case DT_INT64:
    pack(tensor.int64_val());
    break;
  case DT_UINT32:
    pack(tensor.uint32_val());
    break;
  case DT_UINT64:
    pack(tensor.uint64_val());
    break;
  default:
    pack(tensor.int_val());
  }
  return packed;
}

FailureOr<ElementsAttr> importTensor(const Tensor &tensor, StringRef name,
                                     std::shared_ptr<const void> owner,
                                     MLIRContext *context, size_t &filledBytes,
                                     ErrorFn error) {
  if (std::string excess = findExcess(tensor.tensor_shape()); !excess.empty())
    return error() << "has a value that " << excess;
  auto type = dyn_cast<RankedTensorType>(importShape(
      &tensor.tensor_shape(), importElement(tensor.dtype(), context)));
  if (!type || !type.hasStaticShape())
    return error() << "has a value whose shape is unknown";
  size_t width = getByteWidth(type.getElementType());
  size_t want = type.getNumElements() * width;
  auto refuse = [&](size_t has) {
    return error() << "holds " << has << " bytes, but " << type << " needs "
                   << want;
  };
  if (const std::string &bytes = tensor.tensor_content(); !bytes.empty()) {
    if (bytes.size() != want)
      return refuse(bytes.size());
    return makeElements(type, name, {{bytes.data(), want}, std::move(owner)});
  }

  // The last value fills the rest, and no value at all means zeros.
  auto packed = std::make_shared<std::vector<char>>(packValues(tensor, width));
  if (packed->size() > std::max(want, width))
    return refuse(packed->size());
  if (packed->empty())
    packed->resize(width);
  if (want > kMostExpandedBytes)
    return error() << "has a value of " << type << ", which is over 2 GB";
  if (packed->size() == width && want > width)
    return ElementsAttr(
        type.getElementType().isInteger(1)
            ? DenseElementsAttr::get(type, packed->front() != 0)
            : DenseElementsAttr::getFromRawBuffer(type, *packed));
  size_t given = std::min(packed->size(), want);
  filledBytes += want - given;
  if (filledBytes > kMostFilledBytes)
    return error() << "repeats its last value for over 256 MiB, with the "
                      "constants before it";
  packed->resize(want);
  for (size_t end = given, run = width; end < want; end += run, run *= 2)
    std::memcpy(&(*packed)[end], &(*packed)[given - width],
                std::min(run, want - end));
  return makeElements(type, name, {*packed, packed});
}

Tensor exportTensor(ElementsAttr elements) {
  Tensor tensor;
  Type element = elements.getElementType();
  tensor.set_dtype(exportElement(element));
  TensorShape *shape = tensor.mutable_tensor_shape();
  for (int64_t size : elements.getShapedType().getShape())
    shape->add_dim()->set_size(size);
  ConstantBytes data = getBytes(elements);
  StringRef bytes(data.bytes.data(), data.bytes.size());
  size_t width = getByteWidth(element);
  // One value that fills a tensor stays one value.
  bool isUniform =
      !bytes.empty() && bytes.drop_front(width) == bytes.drop_back(width);
  if (isUniform && isLow(element))
    tensor.add_half_val(llvm::support::endian::read16le(bytes.data()));
  else if (isUniform && element.isF32())
    tensor.add_float_val(
        llvm::bit_cast<float>(llvm::support::endian::read32le(bytes.data())));
  else
    tensor.set_tensor_content(bytes);
  return tensor;
}

} // namespace amp::tf
