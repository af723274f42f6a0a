#include "amp/Dialect/Constants.h"

#include "Narrowing.h"
#include "amp/Dialect/Ops.h"
#include "mlir/IR/AsmState.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/StringExtras.h"

#include <cmath>

using namespace mlir;
using namespace amp;

/// Constants up to this size stay readable in the IR.
static constexpr int64_t kDenseLimit = 16;
/// Conversions go through f32 in pieces that stay in the cache.
static constexpr size_t kChunk = 4096;

bool amp::isPlainElement(Type element) {
  return toFloatSet(element) ||
         (element.isInteger() &&
          llvm::is_contained({1U, 8U, 16U, 32U, 64U},
                             element.getIntOrFloatBitWidth()));
}

int64_t amp::getByteWidth(Type element) {
  return (element.getIntOrFloatBitWidth() + 7) / 8;
}

static size_t getByteSize(ShapedType type) {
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
  if (resource.getData().size() != want)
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

ConstantBytes amp::getBytes(ElementsAttr elements) {
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(elements))
    return {resource.getData()};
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
  // The key is printed as an identifier.
  std::string key = name.str();
  std::ranges::replace_if(key, std::not_fn(llvm::isAlnum), '_');
  if (key.empty() || !llvm::isAlpha(key.front()))
    key.insert(0, "w");
  AsmResourceBlob blob(
      data.bytes, getByteWidth(type.getElementType()),
      [owner = std::move(data.owner)](void *, size_t, size_t) {},
      /*dataIsMutable=*/false);
  return DenseResourceElementsAttr::get(type, key, std::move(blob));
}

/// Calls `visit` with consecutive pieces of a float constant, as f32.
static void forEachChunk(ElementsAttr elements,
                         function_ref<void(size_t, ArrayRef<float>)> visit) {
  Type from = elements.getElementType();
  ConstantBytes data = getBytes(elements);
  size_t count = elements.getNumElements();
  std::array<float, kChunk> chunk;
  for (size_t start = 0; start < count; start += kChunk) {
    size_t size = std::min(kChunk, count - start);
    widenToF32(toFloatSet(from), data.bytes.data() + start * getByteWidth(from),
               chunk.data(), size);
    visit(start, ArrayRef(chunk).take_front(size));
  }
}

ElementsAttr amp::convertElements(ElementsAttr elements, Type to) {
  if (elements.getElementType() == to)
    return elements;
  auto type = RankedTensorType::get(elements.getShapedType().getShape(), to);
  auto storage = std::make_shared_for_overwrite<double[]>(
      llvm::divideCeil(getByteSize(type), sizeof(double)));
  char *bytes = reinterpret_cast<char *>(storage.get());
  auto store = [&](size_t start, ArrayRef<float> chunk) {
    storeFromF32(chunk.data(), toFloatSet(to), bytes + start * getByteWidth(to),
                 chunk.size());
  };
  if (elements.getElementType().isF64())
    store(0, llvm::to_vector_of<float>(getReals(elements)));
  else
    forEachChunk(elements, store);

  ArrayRef<char> converted(bytes, getByteSize(type));
  auto resource = dyn_cast<DenseResourceElementsAttr>(elements);
  if (!resource)
    return DenseElementsAttr::getFromRawBuffer(type, converted);
  std::string name;
  llvm::raw_string_ostream(name)
      << resource.getRawHandle().getKey() << "_" << to;
  return makeElements(type, name, {converted, storage});
}

Fit amp::checkFit(ElementsAttr elements, Type low) {
  Fit fit;
  double norm = 0, error = 0, least = INFINITY, greatest = -INFINITY;
  std::array<char, 2 * kChunk> narrow;
  std::array<float, kChunk> rounded;
  forEachChunk(elements, [&](size_t, ArrayRef<float> chunk) {
    storeFromF32(chunk.data(), toFloatSet(low), narrow.data(), chunk.size());
    widenToF32(toFloatSet(low), narrow.data(), rounded.data(), chunk.size());
    for (size_t i = 0; i < chunk.size(); ++i) {
      double value = chunk[i], moved = value - rounded[i];
      least = std::min(least, value);
      greatest = std::max(greatest, value);
      if (!std::isfinite(value))
        continue;
      fit.largest = std::max(fit.largest, std::abs(value));
      norm += value * value;
      error += moved * moved;
    }
  });
  if (least <= greatest) {
    fit.least = least;
    fit.greatest = greatest;
  }
  fit.overflows = std::isinf(error);
  fit.vanishes = !fit.overflows && error > 1e-4 * norm;
  return fit;
}
