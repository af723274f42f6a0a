#include "TypedOps.h"

#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Names.h"

using namespace mlir;
using namespace amp;
using namespace amp::onnx_format;

namespace {
struct Mapping {
  StringRef op;
  /// Earlier versions order their operands differently.
  int since = 7;
  /// For each operand, the attribute that stood for it in older opsets.
  SmallVector<StringRef, 4> formerAttributes;
  /// Attributes that change nothing for plain tensors and one result.
  SmallVector<StringRef, 2> ignored;
};
} // namespace

static const llvm::StringMap<Mapping> &getMappings() {
  static const llvm::StringMap<Mapping> kMappings = [] {
    llvm::StringMap<Mapping> all = {
        {"AveragePool", {"average_pool"}},
        {"BatchNormalization", {"batch_norm", 7, {}, {"momentum"}}},
        {"Cast", {"cast", 7, {}, {"to", "saturate", "round_mode"}}},
        {"Clip", {"clip", 7, {"", "min", "max"}}},
        {"Dropout", {"identity", 7, {}, {"ratio", "seed"}}},
        {"GreaterOrEqual", {"greater_equal"}},
        {"InstanceNormalization", {"instance_norm"}},
        {"IsNaN", {"is_nan"}},
        {"LayerNormalization", {"layer_norm"}},
        {"LessOrEqual", {"less_equal"}},
        {"MatMul", {"matmul"}},
        {"MaxPool", {"max_pool", 7, {}, {"storage_order"}}},
        {"PRelu", {"prelu"}},
        {"Pad", {"pad", 7, {"", "pads", "value"}}},
        {"RMSNormalization", {"rms_norm"}},
        {"Resize", {"resize", 11}},
        {"Slice", {"slice", 7, {"", "starts", "ends", "axes"}}},
        {"Split", {"split", 7, {"", "split"}, {"num_outputs"}}},
        {"Squeeze", {"squeeze", 7, {"", "axes"}}},
        {"Unsqueeze", {"unsqueeze", 7, {"", "axes"}}}};
    // An empty name stands for the operator's own, in snake case.
    for (StringRef name : llvm::split(
             "Abs Add And ArgMax ArgMin Ceil Concat Conv Cos Div Elu Equal Erf "
             "Exp Expand Flatten Floor Gather GatherElements Gelu Gemm "
             "GlobalAveragePool GlobalMaxPool Greater HardSigmoid HardSwish "
             "Identity IsInf LeakyRelu Less Log LogSoftmax Max Mean Min Mod "
             "Mul "
             "Neg Not Or Pow Range Reciprocal Relu Reshape Round Shape Sigmoid "
             "Sign Sin Size Softmax Softplus Softsign Sqrt Sub Sum Tanh Tile "
             "Transpose Where Xor",
             ' '))
      all[name] = {};
    for (StringRef name : {"L1", "L2", "LogSumExp", "Max", "Mean", "Min",
                           "Prod", "Sum", "SumSquare"})
      all[("Reduce" + name).str()] = {"", 7, {"", "axes"}};
    return all;
  }();
  return kMappings;
}

/// Whether an attribute that typed ops lack has the value that they assume.
static bool isAssumed(const onnx::AttributeProto &attribute) {
  return llvm::StringSwitch<bool>(attribute.name())
      .Cases("stash_type", "spatial", attribute.i() == 1)
      .Cases("training_mode", "antialias", attribute.i() == 0)
      .Case("keep_aspect_ratio_policy", attribute.s() == "stretch")
      .Default(false);
}

static Value makeOperand(const onnx::AttributeProto &attribute, Type element,
                         OpBuilder &builder, Location location) {

  auto scalar = DenseElementsAttr::get(
      RankedTensorType::get({}, builder.getF32Type()), attribute.f());
  ElementsAttr elements = attribute.type() == onnx::AttributeProto::INTS
                              ? ElementsAttr(builder.getI64TensorAttr(
                                    llvm::to_vector(attribute.ints())))
                              : convertElements(scalar, element);
  return ConstantOp::create(builder, location, elements.getType(), elements);
}

bool onnx_format::buildTypedOp(const onnx::NodeProto &node, int version,
                               OpBuilder &builder, OperationState &state,
                               Constraints &constraints) {
  auto found = getMappings().find(node.op_type());
  if (found == getMappings().end() || version < found->second.since)
    return false;
  const Mapping &mapping = found->second;
  OperationName name(
      "amp." + (mapping.op.empty()
                    ? llvm::convertToSnakeFromCamelCase(node.op_type())
                    : mapping.op.str()),
      builder.getContext());
  auto isPlain = [&](Type type) {
    Type element = getElementType(type);
    return isa<TensorType>(type) &&
           (isPlainElement(element) ||
            element == getUnknownElement(type.getContext()));
  };
  if (!llvm::all_of(state.types, isPlain) ||
      (name.hasTrait<OpTrait::OneResult>() && state.types.size() != 1) ||
      (name.hasTrait<OpTrait::OneOperand>() && state.operands.size() != 1) ||
      !llvm::all_of(ValueRange(state.operands).getTypes(), [&](Type type) {
        return isPlain(type) || isa<NoneType>(type);
      }))
    return false;

  Type element = getElementType(state.operands.front());
  NamedAttrList attributes;
  for (const onnx::AttributeProto &attribute : node.attribute()) {
    StringRef key = attribute.name();
    // Only an expansion can run this.
    if (key == "coordinate_transformation_mode" &&
        attribute.s() == "tf_crop_and_resize")
      return false;
    if (llvm::is_contained(name.getAttributeNames(), key))
      attributes.set(key, importAttribute(attribute, builder.getContext()));
    else if (llvm::is_contained(mapping.formerAttributes, key)
                 ? attribute.type() == onnx::AttributeProto::FLOAT &&
                       !toFloatSet(element)
                 : !llvm::is_contained(mapping.ignored, key) &&
                       !isAssumed(attribute))
      return false;
  }
  if (version < 13 && StringRef(node.op_type()).ends_with("Softmax")) {
    attributes.set("flatten", builder.getUnitAttr());
    if (!attributes.get("axis"))
      attributes.set("axis", builder.getI64IntegerAttr(1));
  }

  if (version < 18 && node.op_type() == "Split" && node.input_size() == 1 &&
      !findAttribute(node, "split"))
    attributes.set(kEvenAttr, builder.getUnitAttr());

  for (auto [index, key] : llvm::enumerate(mapping.formerAttributes)) {
    const onnx::AttributeProto *attribute =
        index ? findAttribute(node, key) : nullptr;
    if (!attribute)
      continue;
    while (state.operands.size() < index)
      state.addOperands(
          {NoneOp::create(builder, state.location, builder.getNoneType())});
    state.addOperands(
        makeOperand(*attribute, element, builder, state.location));
    constraints.operands.resize(index, -1);
    constraints.operands.push_back(
        attribute->type() == onnx::AttributeProto::FLOAT ? 0 : -1);
  }
  state.name = name;
  state.attributes = std::move(attributes);
  return true;
}
