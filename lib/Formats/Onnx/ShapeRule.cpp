// The shapes of foreign ops, by ONNX's own inference.

#include "Contrib/Registry.h"
#include "Schemas.h"
#include "amp/Formats/Onnx.h"

using namespace mlir;
using namespace amp;
using namespace amp::onnx_format;

/// Some inference functions, such as Attention's, take a dynamic size for 0.
static void forgetFalseZeros(ArrayRef<ForeignOperand> operands,
                             MutableArrayRef<Type> results) {
  if (llvm::all_of(operands, [](const ForeignOperand &operand) {
        auto tensor = dyn_cast<TensorType>(operand.type);
        return !tensor || tensor.hasStaticShape();
      }))
    return;
  for (Type &type : results)
    if (auto ranked = dyn_cast_if_present<RankedTensorType>(type)) {
      SmallVector<int64_t> sizes(ranked.getShape());
      std::ranges::replace(sizes, 0, ShapedType::kDynamic);
      type = RankedTensorType::get(sizes, ranked.getElementType(),
                                   ranked.getEncoding());
    }
}

/// Rebuilds the node from the op alone, so that it works on parsed MLIR too.
static SmallVector<Type> inferForeign(Operation *op,
                                      ArrayRef<ForeignOperand> operands) {
  auto foreign = cast<ForeignOp>(op);
  auto [domain, name] = foreign.getKind().rsplit("::");
  if (name.empty())
    std::swap(domain, name);
  const onnx::OpSchema *schema = findSchema(
      name.str(), static_cast<int>(foreign.getVersion().value_or(INT_MAX)),
      domain.str());
  if (!schema)
    return {};

  onnx::NodeProto node;
  node.set_op_type(name.str());
  node.set_domain(domain.str());
  for (auto [index, operand] : llvm::enumerate(operands))
    node.add_input(isa<NoneType>(operand.type) ? ""
                                               : "in" + std::to_string(index));
  for (OpResult result : op->getResults())
    node.add_output("out" + std::to_string(result.getResultNumber()));
  if (DictionaryAttr parameters = foreign.getParametersAttr())
    for (NamedAttribute parameter : parameters)
      *node.add_attribute() = exportAttribute(parameter);
  try {
    schema->Verify(node); // Inference functions rely on it.
  } catch (const std::exception &) {
    return {};
  }
  // STFT's inference has another default than its schema.
  if (name == "STFT" && !findAttribute(node, "onesided"))
    *node.add_attribute() = schema->attributes().at("onesided").default_value;
  std::string problem;
  SmallVector<Type> results =
      inferResults(*schema, node, operands, op->getContext(), &problem);
  if (!problem.empty())
    emitError(op->getLoc()) << problem;
  forgetFalseZeros(operands, results);
  return results;
}

void amp::registerOnnxShapeRule(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *, AmpDialect *dialect) {
    dialect->setForeignShapeRule("onnx", inferForeign);
  });
}
