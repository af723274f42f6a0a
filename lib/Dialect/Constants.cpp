#include "amp/Dialect/Constants.h"

#include "ConstantStore.h"
#include "Narrowing.h"
#include "amp/Dialect/Ops.h"
#include "mlir/IR/AsmState.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace amp;

/// Constants up to this size stay readable in the IR.
static constexpr int64_t kDenseLimit = 16;

bool amp::isPlainElement(Type element) {
  return toFloatSet(element) ||
         (element.isInteger() &&
          llvm::is_contained({1U, 8U, 16U, 32U, 64U},
                             element.getIntOrFloatBitWidth()));
}

int64_t amp::getByteWidth(Type element) {
  return (element.getIntOrFloatBitWidth() + 7) / 8;
}

size_t amp::getByteSize(ShapedType type) {
  return type.getNumElements() * getByteWidth(type.getElementType());
}

LogicalResult
amp::verifyElements(ElementsAttr elements,
                    function_ref<InFlightDiagnostic()> emitError) {
  if (!isPlainElement(elements.getElementType()))
    return emitError() << "cannot hold elements of type "
                       << elements.getElementType();
  if (isa<DenseElementsAttr>(elements))
    return success();
  auto resource = dyn_cast<DenseResourceElementsAttr>(elements);
  if (!resource)
    return emitError() << "needs dense or dense_resource elements";
  size_t want = getByteSize(elements.getShapedType());
  if (resource.getData().size() != want &&
      !ConstantStore::of(elements.getContext()).readers.contains(elements))
    return emitError() << "needs " << want << " bytes, but its resource has "
                       << resource.getData().size();
  return success();
}

LogicalResult ConstantOp::verify() {
  return verifyElements(getValue(), [&] { return emitOpError(); });
}

LogicalResult ConstantOfShapeOp::verify() {
  if (getValue().getNumElements() != 1 ||
      getValue().getElementType() != getType().getElementType())
    return emitOpError("needs one value, of its result's element type");
  return verifyElements(getValue(), [&] { return emitOpError(); });
}

static AsmResourceBlob makeBlob(ConstantBytes data, Type element) {
  return AsmResourceBlob(
      data.bytes, getByteWidth(element),
      [owner = std::move(data.owner)](void *, size_t, size_t) {},
      /*dataIsMutable=*/false);
}

ConstantBytes amp::getBytes(ElementsAttr elements) {
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(elements)) {
    auto &readers = ConstantStore::of(elements.getContext()).readers;
    if (auto deferred = readers.find(elements); deferred != readers.end()) {
      resource.getRawHandle().getResource()->setBlob(
          makeBlob(readWhole(deferred->second, getByteSize(resource.getType())),
                   resource.getElementType()));
      readers.erase(deferred);
    }
    return {resource.getData()};
  }
  auto dense = cast<DenseElementsAttr>(elements);
  size_t size = getByteSize(dense.getType());
  bool packed = dense.getElementType().isInteger(1);
  ArrayRef<char> raw = dense.getRawData();
  if (!packed && raw.size() == size)
    return {raw};

  auto expanded = std::make_shared<std::vector<char>>();
  expanded->reserve(size);
  if (packed)
    llvm::append_range(*expanded, dense.getValues<bool>());
  while (expanded->size() < size)
    llvm::append_range(*expanded, raw);
  return {*expanded, expanded};
}

SmallVector<int64_t> amp::getInts(ElementsAttr elements) {
  Type type = elements.getElementType();
  ConstantBytes data = getBytes(elements);
  int64_t width = getByteWidth(type);
  SmallVector<int64_t> values(elements.getNumElements());
  for (auto [index, value] : llvm::enumerate(values)) {
    std::memcpy(&value, data.bytes.data() + index * width, width);
    if (!type.isUnsignedInteger())
      value = llvm::SignExtend64(value, 8 * width);
  }
  return values;
}

SmallVector<double> amp::getReals(ElementsAttr elements) {
  FloatSet type = toFloatSet(elements.getElementType());
  if (!type)
    return llvm::to_vector_of<double>(getInts(elements));
  ConstantBytes data = getBytes(elements);
  size_t count = elements.getNumElements();
  if (type == kF64) {
    SmallVector<double> values(count);
    llvm::copy(data.bytes, reinterpret_cast<char *>(values.data()));
    return values;
  }
  SmallVector<float> values(count);
  if (count)
    widenToF32(type, data.bytes.data(), values.data(), count);
  return llvm::to_vector_of<double>(values);
}

ElementsAttr amp::getConstant(Value value) {
  auto constant = value ? value.getDefiningOp<ConstantOp>() : nullptr;
  return constant ? constant.getValue() : nullptr;
}

ElementsAttr amp::makeElements(RankedTensorType type, StringRef name,
                               ConstantBytes data) {
  if (type.getNumElements() <= kDenseLimit) {
    // Not to_vector_of<bool>, which takes its two iterators for the elements.
    if (type.getElementType().isInteger(1))
      return DenseElementsAttr::get(
          type, SmallVector<bool>(data.bytes.begin(), data.bytes.end()));
    return DenseElementsAttr::getFromRawBuffer(type, data.bytes);
  }
  return DenseResourceElementsAttr::get(
      type, makeResourceKey(name),
      makeBlob(std::move(data), type.getElementType()));
}

std::string amp::makeResourceKey(StringRef name) {
  std::string key = name.str();
  std::ranges::replace_if(key, std::not_fn(llvm::isAlnum), '_');
  if (key.empty() || !llvm::isAlpha(key.front()))
    key.insert(0, "w");
  return key;
}
