#include "Schemas.h"

#include <onnx/shape_inference/implementation.h>

using namespace mlir;
using namespace amp;
using namespace amp::onnx_format;
using Parameter = onnx::OpSchema::FormalParameter;

/// The last parameter may be variadic.
static const Parameter &getParameter(const std::vector<Parameter> &parameters,
                                     size_t index) {
  return parameters[std::min(index, parameters.size() - 1)];
}

static FloatSet getFloats(const Parameter &parameter) {
  FloatSet set = 0;
  for (const std::string *type : parameter.GetTypes())
    set |= llvm::StringSwitch<FloatSet>(*type)
               .Cases("tensor(float16)", "seq(tensor(float16))", kF16)
               .Cases("tensor(bfloat16)", "seq(tensor(bfloat16))", kBF16)
               .Cases("tensor(float)", "seq(tensor(float))", kF32)
               .Cases("tensor(double)", "seq(tensor(double))", kF64)
               .Default(0);
  return set;
}

Constraints onnx_format::getConstraints(const onnx::OpSchema &schema,
                                        const onnx::NodeProto &node) {
  StringRef name = schema.Name();
  Constraints constraints;
  SmallVector<std::string> variables;
  auto getVariable = [&](const Parameter &parameter) {
    std::string variable = parameter.GetTypeStr();
    // These ties are in the inference functions, and not in the constraints.
    if ((variable == "S" && name.contains("Sequence")) ||
        name == "RMSNormalization")
      variable = "T";
    bool literal = StringRef(variable).contains('(');
    if (!parameter.GetIsHomogeneous() ||
        (!getFloats(parameter) && parameter.GetTypes().size() == 1))
      return -1;
    auto index = static_cast<int>(literal ? variables.size()
                                          : llvm::find(variables, variable) -
                                                variables.begin());
    if (index == static_cast<int>(variables.size())) {
      variables.push_back(variable);
      constraints.allowed.push_back(kAnyFloat);
    }
    constraints.allowed[index] &= getFloats(parameter);
    return index;
  };

  // T0 is the op's precision: that of its result, or else of its first operand.
  if (!schema.outputs().empty() && getFloats(schema.outputs().front()))
    getVariable(schema.outputs().front());
  for (int i = 0; i < node.input_size() && !schema.inputs().empty(); ++i)
    constraints.operands.push_back(
        node.input(i).empty() ? -1
                              : getVariable(getParameter(schema.inputs(), i)));
  bool untied = false;
  bool retypable = llvm::is_contained(
      {"Cast", "Constant", "ConstantOfShape", "SequenceEmpty"}, name);
  for (int i = 0; i < node.output_size() && !schema.outputs().empty(); ++i) {
    int variable = getVariable(getParameter(schema.outputs(), i));
    bool follows = llvm::is_contained(constraints.operands, variable);
    constraints.results.push_back(follows || retypable ? variable : -1);
    untied |= !follows && !retypable && !node.output(i).empty() &&
              getFloats(getParameter(schema.outputs(), i));
  }
  // Such a result may take an operand's type without saying so, as EyeLike's
  // does. An empty T0 leaves no operand to go low.
  if (untied && name != "LayerNormalization") {
    if (constraints.operands.size() == 1)
      constraints.operands.front() = -1; // Nor may repair widen it.
    constraints.allowed.insert(constraints.allowed.begin(), 0);
    for (int &variable :
         llvm::concat<int>(constraints.operands, constraints.results))
      variable += variable >= 0;
  }
  return constraints;
}

FloatSet onnx_format::getCarriedTypes(const onnx::OpSchema &schema) {
  return getFloats(schema.outputs().back());
}

bool onnx_format::accepts(const onnx::OpSchema &schema, size_t input,
                          Type type) {
  // A map has more than one spelling.
  if (isa<amp::OpaqueType>(type))
    return true;
  std::string spelled = spell(type);
  return !schema.inputs().empty() &&
         llvm::any_of(
             getParameter(schema.inputs(), input).GetTypes(),
             [&](const std::string *legal) { return *legal == spelled; });
}

/// ONNX passes on the names of dynamic sizes, and a type's encoding holds them
/// as numbers.
static onnx::TypeProto exportWithNames(Type type) {
  onnx::TypeProto proto = exportType(type);
  auto ranked = dyn_cast<RankedTensorType>(type);
  auto names = dyn_cast_if_present<DenseI64ArrayAttr>(
      ranked ? ranked.getEncoding() : nullptr);
  if (names)
    for (auto [dim, name] :
         llvm::zip(*proto.mutable_tensor_type()->mutable_shape()->mutable_dim(),
                   names.asArrayRef()))
      if (!dim.has_dim_value())
        dim.set_dim_param(std::to_string(name));
  return proto;
}

static Type importWithNames(const onnx::TypeProto &proto,
                            MLIRContext *context) {
  Type type = importType(proto, context);
  auto names = llvm::map_to_vector(
      proto.tensor_type().shape().dim(), [](const auto &dim) {
        int64_t name = 0;
        return llvm::to_integer(dim.dim_param(), name) ? name : -1;
      });
  if (llvm::all_of(names, [](int64_t name) { return name < 0; }))
    return type;
  return cast<RankedTensorType>(type).cloneWithEncoding(
      DenseI64ArrayAttr::get(context, names));
}

SmallVector<Type> onnx_format::inferResults(const onnx::OpSchema &schema,
                                            onnx::NodeProto &node,
                                            ArrayRef<ForeignOperand> operands,
                                            MLIRContext *context,
                                            std::string *problem) {
  std::vector<onnx::TypeProto> types(operands.size());
  std::vector<onnx::TensorProto> values(operands.size());
  std::unordered_map<std::string, onnx::TypeProto *> typesByName;
  std::unordered_map<std::string, const onnx::TensorProto *> valuesByName;
  for (auto [name, operand, type, value] :
       llvm::zip(node.input(), operands, types, values)) {
    if (name.empty())
      continue;
    typesByName[name] = &(type = exportWithNames(operand.type));
    if (operand.value) {
      exportTensor(operand.value, value);
      valuesByName[name] = &value;
    }
  }

  onnx::ShapeInferenceOptions options;
  onnx::shape_inference::InferenceContextImpl inference(
      node, typesByName, valuesByName, {}, options);
  bool complete = true;
  try {
    // The inference divides by these, unless the operands have an axis of
    // heads.
    if (node.op_type() == "Attention" && schema.domain().empty() &&
        types[0].tensor_type().shape().dim_size() == 3)
      for (const onnx::AttributeProto &attribute : node.attribute())
        if (attribute.name().ends_with("num_heads") && attribute.i() <= 0)
          fail_shape_inference(attribute.name(), " must be positive");
    schema.GetTypeAndShapeInferenceFunction()(inference);
  } catch (const std::exception &thrown) {
    complete = false; // Element types come first, so they may still be there.
    if (StringRef text = thrown.what();
        problem && text.consume_front("[ShapeInferenceError] "))
      *problem = text.trim();
  }
  // Attention's inference leaves qk_matmul_output's shape half made if a rank
  // is unknown, and leaves out a past whose length is.
  if (node.op_type() == "Attention" && inference.allOutputTypes_.size() > 3 &&
      inference.allOutputTypes_[3].has_tensor_type()) {
    auto *scores = inference.allOutputTypes_[3].mutable_tensor_type();
    auto past = operands.size() > 4 ? dyn_cast<TensorType>(operands[4].type)
                                    : TensorType();
    if (scores->shape().dim_size() != 4)
      scores->clear_shape();
    else if (past && !past.hasStaticShape())
      scores->mutable_shape()->mutable_dim(3)->Clear();
  }
  SmallVector<Type> results;
  for (auto [index, type] : llvm::enumerate(inference.allOutputTypes_)) {
    const onnx::DataTypeSet &legal =
        getParameter(schema.outputs(), index).GetTypes();
    if (!complete && type.has_tensor_type())
      type.mutable_tensor_type()->clear_shape();
    if (type.value_case() == onnx::TypeProto::VALUE_NOT_SET &&
        legal.size() == 1)
      type = parseSpelling(**legal.begin());
    auto isSequence = [](const std::string *name) {
      return name->starts_with("seq(tensor");
    };
    if (type.value_case() == onnx::TypeProto::VALUE_NOT_SET &&
        llvm::all_of(legal, isSequence))
      type = parseSpelling("seq(tensor(undefined))");
    results.push_back(type.value_case() == onnx::TypeProto::VALUE_NOT_SET
                          ? Type()
                          : importWithNames(type, context));
  }
  return results;
}
