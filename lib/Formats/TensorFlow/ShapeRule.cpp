// The shapes of TensorFlow's ops that have no typed form.

#include "OpTable.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Names.h"
#include "amp/Dialect/Parameters.h"
#include "amp/Formats/TensorFlow.h"
#include "amp/Support/Limits.h"

using namespace mlir;

namespace amp::tf {

static Type toShape(const ForeignOperand &sizes, Type element) {
  auto list = dyn_cast<RankedTensorType>(sizes.type);
  if (!list || list.getRank() != 1 || !list.hasStaticShape() ||
      list.getNumElements() > limits::kRank ||
      !list.getElementType().isInteger())
    return {};
  SmallVector<int64_t> shape =
      sizes.value ? getInts(sizes.value)
                  : SmallVector<int64_t>(list.getNumElements(), -1);
  std::ranges::replace_if(
      shape, [](int64_t size) { return size < 0; }, ShapedType::kDynamic);
  return RankedTensorType::get(shape, element);
}

static Type inferResult(ForeignOp op, OpResult result,
                        ArrayRef<ForeignOperand> operands) {
  Type element = getElementType(result);
  if (!isa<TensorType>(result.getType()))
    return {};
  if (auto known = Parameters(op).get<TypeAttr>("result");
      known && op->getNumResults() == 1)
    return withElementType(known.getValue(), element);
  std::optional<ShapeSource> source =
      findShapeSource(op.getKind(), result.getResultNumber());
  if (!source || source->input >= operands.size())
    return {};
  const ForeignOperand &operand = operands[source->input];
  if (source->holdsSizes)
    return toShape(operand, element);
  auto like = dyn_cast<RankedTensorType>(operand.type);
  return like ? RankedTensorType::get(like.getShape(), element,
                                      like.getEncoding())
              : Type();
}

} // namespace amp::tf

void amp::registerTensorFlowShapeRule(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *, AmpDialect *dialect) {
    dialect->setForeignShapeRule(
        kTensorFlowFormat,
        [](Operation *op, ArrayRef<ForeignOperand> operands) {
          SmallVector<Type> types;
          for (OpResult result : op->getResults())
            types.push_back(
                tf::inferResult(cast<ForeignOp>(op), result, operands));
          return types;
        });
  });
}
