#include "Execute/Kernels.h"

#include "amp/Runtime/Threads.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <atomic>

using namespace mlir;

namespace amp::exec {
namespace {

/// The elements that are staged at a time, so that they stay in the cache.
constexpr int64_t kStagedElements = 4096;

/// One thread's place in the operands, which all have one shape.
class Staging {
public:
  Staging(Kernels::Operands operands, int64_t capacity) {
    for (const std::optional<Array> &operand : operands) {
      Source &source = sources.emplace_back();
      if (!operand)
        continue;
      source.reader.emplace(*operand);
      source.width = operand->width();
      if (!source.reader->isPacked())
        source.buffer = std::make_unique_for_overwrite<std::byte[]>(
            capacity * source.width);
    }
    pointers.resize(sources.size() + 1);
  }

  void load(int64_t first, int64_t count, const std::byte *result) {
    for (auto [source, pointer] : llvm::zip(sources, pointers))
      if (source.reader)
        pointer = source.reader->read(first, count, source.buffer.get());
    pointers.back() = result;
  }
  void advance(int64_t count, int64_t resultBytes) {
    for (auto [source, pointer] : llvm::zip(sources, pointers))
      pointer += count * source.width;
    pointers.back() += resultBytes;
  }

  SmallVector<const std::byte *, 6> pointers;

private:
  struct Source {
    std::optional<Reader> reader;
    int64_t width = 0;
    std::unique_ptr<std::byte[]> buffer;
  };
  SmallVector<Source, 3> sources;
};

/// Shares [0, count) among the threads, in blocks of `block` items of `length`
/// elements.
void forEachBlock(Kernels::Operands operands, int64_t count, int64_t block,
                  int64_t length,
                  function_ref<void(Staging &, int64_t, int64_t)> visit) {
  std::atomic<bool> exhausted = false;
  rt::cpu::parallelFor(count, count * length, [&](int64_t begin, int64_t end) {
    try {
      Staging staging(operands, std::min(block, count) * length);
      for (int64_t first = begin; first < end; first += block)
        visit(staging, first, std::min(block, end - first));
    } catch (const std::bad_alloc &) {
      exhausted = true; // An exception must not leave a parallel region.
    }
  });
  if (exhausted)
    throw std::bad_alloc();
}

/// A plan multiplies out these powers, and so rounds them differently.
std::optional<float> findSmallExponent(const Formula &formula,
                                       Kernels::Operands operands) {
  if (formula.name != PowOp::getOperationName() || !operands[1] ||
      operands[1]->count() != 1)
    return std::nullopt;
  double exponent = readReals(*operands[1]).front();
  if (exponent != 2 && exponent != 3)
    return std::nullopt;
  return static_cast<float>(exponent);
}

} // namespace

Formula::Formula(Operation *op, StringRef otherName)
    : name(otherName.empty() ? op->getName().getStringRef() : otherName) {
  for (NamedAttribute attribute : op->getAttrs())
    if (llvm::is_contained(op->getName().getAttributeNames(),
                           attribute.getName()))
      attributes.push_back(attribute);
}

void CacheKey::add(const Formula &formula) {
  add(formula.name.size());
  bytes += formula.name;
  add(formula.attributes.size());
  for (NamedAttribute attribute : formula.attributes)
    add(attribute);
}

const codegen::SpanKernel &Kernels::get(const Formula &formula,
                                        Operands operands, DType type) {
  std::optional<float> exponent = findSmallExponent(formula, operands);
  CacheKey key;
  key.add(formula);
  key.add(type);
  key.add(exponent.value_or(0));
  for (const std::optional<Array> &operand : operands)
    key.add(operand ? static_cast<int>(operand->type) : -1);
  if (auto known = compiled.find(key.get()); known != compiled.end())
    return known->second;

  SmallVector<std::optional<DType>> types;
  for (const std::optional<Array> &operand : operands)
    types.push_back(operand ? std::optional(operand->type) : std::nullopt);
  FailureOr<codegen::SpanKernel> kernel =
      codegen::SpanKernel::compile({OperationName(formula.name, &context),
                                    formula.attributes, types, type, exponent});
  if (failed(kernel))
    fail("its kernel did not compile");
  return compiled[key.get()] = std::move(*kernel);
}

Array Kernels::map(const Formula &formula, Operands operands,
                   std::optional<DType> type) {
  Dims dims;
  for (const std::optional<Array> &operand : operands)
    if (operand)
      dims = broadcastDims(dims, operand->dims);
  SmallVector<std::optional<Array>, 3> views;
  for (const std::optional<Array> &operand : operands) {
    views.push_back(operand ? std::optional(broadcast(*operand, dims))
                            : std::nullopt);
    if (operand && !type)
      type = operand->type;
  }
  rt::Tensor result = allocate(type.value_or(DType::F32), dims);
  const codegen::SpanKernel &kernel = get(formula, operands, result.type);
  int64_t width = rt::byteWidth(result.type);
  forEachBlock(views, rt::elementCount(dims), kStagedElements, 1,
               [&](Staging &staging, int64_t first, int64_t count) {
                 staging.load(first, count, &result.data[first * width]);
                 kernel.run(staging.pointers, count);
               });
  return result;
}

Array Kernels::mapRows(const Formula &formula, Operands operands,
                       ArrayRef<int64_t> axes, DType type) {
  const Dims &shape = operands.front().value().dims;
  Dims order, dims;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis)
    if (!llvm::is_contained(axes, axis))
      order.push_back(axis);
  llvm::append_range(order, axes);
  for (int64_t axis : order)
    dims.push_back(shape[axis]);
  SmallVector<std::optional<Array>, 3> views;
  for (const std::optional<Array> &operand : operands)
    views.push_back(
        operand ? std::optional(transpose(broadcast(*operand, shape), order))
                : std::nullopt);

  size_t across = dims.size() - axes.size();
  int64_t rows = rt::elementCount(std::span(dims).first(across));
  int64_t length = rt::elementCount(std::span(dims).subspan(across));
  const codegen::SpanKernel &kernel = get(formula, operands, type);
  if (kernel.reduces())
    dims.resize(across);
  rt::Tensor result = allocate(type, dims);
  int64_t rowBytes = (kernel.reduces() ? 1 : length) * rt::byteWidth(type);
  forEachBlock(views, result.data.empty() ? 0 : rows,
               kStagedElements / (length + 1) + 1, length,
               [&](Staging &staging, int64_t first, int64_t count) {
                 staging.load(first * length, count * length,
                              &result.data[first * rowBytes]);
                 for (; count > 0; --count, staging.advance(length, rowBytes))
                   kernel.run(staging.pointers, length);
               });
  if (kernel.reduces())
    return result;
  return transpose(std::move(result), invertPermutationVector(order));
}

} // namespace amp::exec
