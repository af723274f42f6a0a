#include "amp/Formats/OnnxBodies.h"

#include "Convert.h"
#include "Functions/Functions.h"
#include "Model.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace amp;
using namespace amp::onnx_format;

/// A function must not take the name of an operator.
static constexpr const char *kBodyDomain = "amp.body";

static Type getBodyType(Type type) {
  if (auto ranked = dyn_cast<RankedTensorType>(type))
    type = ranked.clone(
        SmallVector<int64_t>(ranked.getRank(), ShapedType::kDynamic));
  return isLow(getElementType(type))
             ? withElementType(type, Float32Type::get(type.getContext()))
             : type;
}

/// Makes the graph one node that stands for the op, and gives its inputs'
/// types.
static std::vector<onnx::TypeProto> describeCall(ForeignOp op,
                                                 TypeRange operands,
                                                 const onnx::OpSchema &schema,
                                                 onnx::GraphProto &graph) {
  onnx::NodeProto &node = *graph.add_node();
  node.set_op_type(schema.Name());
  std::vector<onnx::TypeProto> types(operands.size());
  for (auto [index, type] : llvm::enumerate(operands)) {
    node.add_input(isa<NoneType>(type) ? "" : "in" + std::to_string(index));
    if (isa<NoneType>(type))
      continue;
    onnx::ValueInfoProto &input = *graph.add_input();
    input.set_name(node.input(static_cast<int>(index)));
    *input.mutable_type() = types[index] = exportType(getBodyType(type));
  }
  for (OpResult result : op->getResults()) {
    bool absent = isa<NoneType>(result.getType());
    std::string name = "out" + std::to_string(result.getResultNumber());
    node.add_output(absent ? "" : name);
    if (!absent)
      graph.add_output()->set_name(name);
  }
  if (DictionaryAttr parameters = op.getParametersAttr())
    for (NamedAttribute parameter : parameters)
      *node.add_attribute() = exportAttribute(parameter);
  for (const auto &[name, attribute] : schema.attributes())
    if (attribute.default_value.has_type() && !findAttribute(node, name))
      *node.add_attribute() = attribute.default_value;
  return types;
}

/// Fills in a model that calls the op's body. ONNX's part of this throws.
static bool buildCallingModel(ForeignOp op, TypeRange operands,
                              onnx::ModelProto &model) {
  const onnx::OpSchema *schema = onnx::OpSchemaRegistry::Instance()->GetSchema(
      op.getKind().str(), static_cast<int>(op.getVersion().value_or(INT_MAX)));
  if (op.getFormat() != "onnx" || !schema)
    return false;
  auto types = describeCall(op, operands, *schema, *model.mutable_graph());
  onnx::NodeProto &node = *model.mutable_graph()->mutable_node(0);
  schema->Verify(node);
  onnx::FunctionProto &body = *model.add_functions();
  if (auto versions = schema->context_dependent_function_opset_versions();
      !versions.empty()) {
    if (!schema->BuildContextDependentFunction(
            onnx::FunctionBodyBuildContextImpl(node, types), body,
            versions.back()))
      return false;
  } else if (schema->HasFunction()) {
    body = *schema->GetFunction(schema->function_opset_versions().back());
  } else {
    return false;
  }
  body.set_domain(kBodyDomain);
  node.set_domain(kBodyDomain);
  *model.mutable_opset_import() = body.opset_import();
  model.add_opset_import()->set_domain(kBodyDomain);
  model.set_ir_version(onnx::IR_VERSION);
  return true;
}

OwningOpRef<ModuleOp> amp::importOnnxBody(ForeignOp op, TypeRange operands) {
  Model model;
  model.context = op.getContext();
  try {
    if (!buildCallingModel(op, operands, *model.proto))
      return nullptr;
  } catch (const std::exception &) {
    return nullptr;
  }
  // What is said of a body would name nodes that the user's model lacks.
  ScopedDiagnosticHandler silence(model.context,
                                  [](Diagnostic &) { return success(); });
  if (failed(inlineFunctions(model)) || failed(importGraph(model)))
    return nullptr;
  // A body that holds its own operator would never be done expanding.
  WalkResult recursion = model.module->walk([&](ForeignOp inner) {
    return inner.getKind() == op.getKind() ? WalkResult::interrupt()
                                           : WalkResult::advance();
  });
  return recursion.wasInterrupted() ? nullptr : std::move(model.module);
}

static void inlineBody(ForeignOp op, Block &body) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto castLike = [&](Value value, Value like) -> Value {
    if (getElementType(value) == getElementType(like))
      return value;
    return CastOp::create(
        b, withElementType(value.getType(), getElementType(like)), value);
  };
  auto isPresent = [](Value value) { return !isa<NoneType>(value.getType()); };
  IRMapping mapping;
  for (auto [argument, operand] :
       llvm::zip(body.getArguments(),
                 llvm::make_filter_range(op.getInputs(), isPresent)))
    mapping.map(Value(argument), castLike(operand, argument));
  for (Operation &inner : body.without_terminator())
    b.clone(inner, mapping)->walk([&](Operation *copy) {
      copy->setLoc(op.getLoc());
    });
  unsigned next = 0;
  for (Value result : op.getResults())
    result.replaceAllUsesWith(
        isPresent(result)
            ? castLike(mapping.lookup(body.back().getOperand(next++)), result)
            : NoneOp::create(b, result.getType()));
  op.erase();
}

void amp::inlineOnnxBodies(func::FuncOp function,
                           function_ref<bool(ForeignOp)> wanted) {
  // A body may hold further composites.
  for (bool changed = true; std::exchange(changed, false);)
    function.walk([&](ForeignOp op) {
      OwningOpRef<ModuleOp> module =
          wanted(op) ? importOnnxBody(op, op.getOperandTypes()) : nullptr;
      if (!module)
        return;
      inlineBody(op, cast<func::FuncOp>(module->getBody()->front()).front());
      changed = true;
    });
}
