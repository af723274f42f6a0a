// Makes the op for a node.

#include "Contrib/Registry.h"
#include "Importer.h"
#include "SourceLines.h"
#include "TypedOps.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Names.h"

using namespace mlir;
using namespace amp;
using namespace amp::onnx_format;

Operation *Importer::buildOpaqueConstant(Type type, StringRef name) {
  OperationState state(locate(name), ForeignOp::getOperationName());
  state.addTypes(type);
  state.addAttribute("kind", builder.getStringAttr("Constant"));
  return builder.create(state);
}

FailureOr<RankedTensorType>
Importer::checkTensor(const onnx::TensorProto &tensor, ErrorFn error) {
  FailureOr<RankedTensorType> type = importTensorType(tensor, context, error);
  if (failed(type) || failed(checkTensorData(tensor, error)))
    return failure();
  return type;
}

FailureOr<ElementsAttr>
Importer::readTensor(const onnx::TensorProto &tensor, RankedTensorType type,
                     StringRef name, std::shared_ptr<const void> owner) {
  if (tensor.data_location() != onnx::TensorProto::EXTERNAL)
    return importTensor(tensor, type, name, std::move(owner));
  FailureOr<ExternalData::Place> place = model.external->locate(tensor);
  if (failed(place))
    return failure();
  return readElements(type, name, model.external->getReader(*place));
}

FailureOr<Operation *>
Importer::buildConstant(const onnx::TensorProto &tensor, StringRef name,
                        std::shared_ptr<const void> owner) {
  FailureOr<RankedTensorType> type = checkTensor(tensor, [&] {
    return emitError(locate(name)) << "the tensor '" << name << "' ";
  });
  if (failed(type))
    return failure();
  if (!isPlainElement(type->getElementType()))
    return buildOpaqueConstant(*type, name);
  FailureOr<ElementsAttr> elements =
      readTensor(tensor, *type, name, std::move(owner));
  if (failed(elements))
    return failure();
  return ConstantOp::create(builder, locate(name), *type, *elements)
      .getOperation();
}

LogicalResult Importer::buildControlFlow(Scope &scope, onnx::NodeProto &node,
                                         OperationState &state) {
  state.name =
      OperationName("amp." + StringRef(node.op_type()).lower(), context);
  bool isLoop = node.op_type() == "Loop";
  auto arguments =
      llvm::map_to_vector(ValueRange(state.operands).getTypes(), withoutShape);
  if (isLoop) {
    arguments[0] = RankedTensorType::get({}, builder.getI64Type());
    arguments[1] = UnrankedTensorType::get(builder.getI1Type());
  }
  if (node.op_type() == "If") {
    if (failed(importRegion(scope, node, "then_branch", {}, state)) ||
        failed(importRegion(scope, node, "else_branch", {}, state)))
      return failure();
  } else if (failed(importRegion(scope, node, "body", arguments, state))) {
    return failure();
  }
  for (const onnx::AttributeProto &attribute : node.attribute())
    if (Attribute value = importAttribute(attribute, context))
      state.addAttribute(attribute.name(), value);

  state.types.assign(node.output_size(), UnrankedTensorType::get(unknown));
  for (const auto &region : state.regions) {
    ValueRange yielded = region->front().back().getOperands();
    if (yielded.size() != state.types.size() + isLoop)
      return error(node) << "has " << state.types.size()
                         << " outputs, but its graph has " << yielded.size();
    for (auto [type, value] :
         llvm::zip(state.types, yielded.drop_front(isLoop))) {
      Type known = getElementType(type), given = getElementType(value);
      if (toFloatSet(known) && toFloatSet(given))
        type = withElementType(type, getWidest(known, given));
      else if (known == unknown)
        type = withoutShape(value.getType());
    }
  }
  return success();
}

/// Null where the constant has no plain elements.
FailureOr<Operation *>
Importer::buildConstantNode(const onnx::NodeProto &node) {
  if (node.attribute_size() != 1)
    return error(node) << "must have exactly one value";
  const onnx::AttributeProto &value = node.attribute(0);
  if (value.has_t())
    return buildConstant(value.t(), getLabel(node), model.proto);
  auto owner = std::make_shared<onnx::TensorProto>();
  onnx::TensorProto &tensor = *owner;
  StringRef kind = value.name();
  if (kind.starts_with("value_float")) {
    tensor.set_data_type(onnx::TensorProto::FLOAT);
    *tensor.mutable_float_data() = value.floats();
  } else if (kind.starts_with("value_int")) {
    tensor.set_data_type(onnx::TensorProto::INT64);
    *tensor.mutable_int64_data() = value.ints();
  } else {
    return nullptr;
  }
  if (kind == "value_float")
    tensor.add_float_data(value.f());
  else if (kind == "value_int")
    tensor.add_int64_data(value.i());
  else
    tensor.add_dims(value.floats_size() + value.ints_size());
  return buildConstant(tensor, getLabel(node), owner);
}

void Importer::makeForeign(const onnx::NodeProto &node, int version,
                           OperationState &state) {
  StringRef domain = getDomain(node.domain());
  NamedAttrList parameters;
  for (const onnx::AttributeProto &attribute : node.attribute())
    if (Attribute value = importAttribute(attribute, context);
        value && !attribute.name().empty())
      parameters.set(attribute.name(), value);
  state.addAttribute(
      "kind", builder.getStringAttr(domain + (domain.empty() ? "" : "::") +
                                    node.op_type()));
  state.addAttribute("version", builder.getI64IntegerAttr(version));
  if (!parameters.empty())
    state.addAttribute("parameters", parameters.getDictionary(context));
}

/// The nodes are sorted, so only a cycle leaves a producer still to come.
static StringRef explainAbsence(const Scope &scope, StringRef name) {
  for (const Scope *each = &scope; each; each = each->parent)
    for (const onnx::NodeProto &node : each->graph.node())
      if (llvm::is_contained(node.output(), name))
        return "which depends on this node: the graph has a cycle";
  return "which nothing produces";
}

static bool followsMatmul(Value value) {
  while (isa_and_present<CastOp, IdentityOp, ReshapeOp, TransposeOp>(
      value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value.getDefiningOp<MatmulOp>() != nullptr;
}

/// Two schemas allow mixtures that ONNX Runtime refuses to load: it has only
/// uniform Attention kernels, and it folds a batch norm into a MatMul before
/// it.
static void tieForRuntimes(StringRef kind, ValueRange operands,
                           Constraints &constraints) {
  if (kind != "Attention" &&
      !(kind == "BatchNormalization" && followsMatmul(operands.front())))
    return;
  for (auto [operand, variable] : llvm::zip(operands, constraints.operands))
    if (variable > 0 && !getElementType(operand).isInteger())
      variable = 0;
  for (int &variable : constraints.results)
    variable = std::min(variable, 0);
}

FailureOr<Operation *> Importer::buildNode(Scope &scope, onnx::NodeProto &node,
                                           OperationState &state,
                                           NodeRecord &entry) {
  StringRef domain = getDomain(node.domain()), kind = node.op_type();
  if (!versions.contains(domain))
    return error(node) << "is in the domain '" << domain
                       << "', for which the model imports no opset";
  int version = versions[domain];
  const onnx::OpSchema *schema =
      findSchema(node.op_type(), version, domain.str());
  if (schema && schema->Deprecated())
    schema = nullptr;
  Constraints constraints;
  if (schema) {
    try {
      schema->Verify(node);
    } catch (const std::exception &problem) {
      return error(node) << "is malformed: " << problem.what();
    }
    constraints = getConstraints(*schema, node);
    tieForRuntimes(kind, state.operands, constraints);
  }
  auto create = [&](Operation *op = nullptr) {
    op = op ? op : builder.create(state);
    if (schema)
      op->setAttr(kSignatureAttr,
                  SignatureAttr::get(context, kind, constraints.operands,
                                     constraints.results, constraints.allowed));
    return op;
  };

  // Before opset 7 broadcasting differs and Cast names its type in a string.
  bool standard = schema && domain.empty() && version >= 7;
  if (standard &&
      (kind == "If" || kind == "Loop" || (kind == "Scan" && version >= 9))) {
    constraints = {{}, {}, {getCarriedTypes(*schema)}};
    if (failed(buildControlFlow(scope, node, state)))
      return failure();
    return create();
  }
  if (standard && kind == "Constant") {
    FailureOr<Operation *> op = buildConstantNode(node);
    if (failed(op) || *op)
      return failed(op) || isa<ForeignOp>(*op) ? op : create(*op);
  }
  if (failed(inferTypes(scope, node, schema, constraints, state)))
    return failure();

  SmallVector<Type, 4> annotated = state.types;
  llvm::transform(annotated, state.types.begin(), withoutShape);
  if (standard && kind == "ConstantOfShape" &&
      isPlainElement(getElementType(annotated[0]))) {
    FailureOr<ElementsAttr> value = ElementsAttr(DenseElementsAttr::get(
        RankedTensorType::get({1}, builder.getF32Type()), 0.0F));
    if (const onnx::AttributeProto *given = findAttribute(node, "value")) {
      FailureOr<RankedTensorType> type = checkTensor(
          given->t(), [&] { return error(node) << "has a value that "; });
      if (failed(type))
        return failure();
      value = readTensor(given->t(), *type, "", model.proto);
    }
    if (failed(value))
      return failure();
    state.name = OperationName(ConstantOfShapeOp::getOperationName(), context);
    state.addAttribute("value", *value);
    return create();
  }
  if (standard && buildTypedOp(node, version, builder, state, constraints))
    return create();

  state.types = annotated;
  makeForeign(node, version, state);
  forEachCapture(node, [&](const std::string &name) {
    if (!llvm::is_contained(entry.captures, name))
      entry.captures.push_back(name);
  });
  for (const std::string &name : entry.captures) {
    if (!scope.find(name))
      return error(node) << "has a graph that reads '" << name << "', "
                         << explainAbsence(scope, name);
    state.addOperands(scope.find(name));
  }
  // What the IR cannot see into keeps the types around it, as does every op
  // of a model whose opset has no Cast that the writer can use.
  auto isOpaque = [](Type type) { return isa<amp::OpaqueType>(type); };
  if (!getSubgraphs(node).empty() || kind == "Constant" ||
      versions.lookup("") < 7 || llvm::any_of(state.types, isOpaque) ||
      llvm::any_of(ValueRange(state.operands).getTypes(), isOpaque))
    schema = nullptr;
  return create();
}

/// A foreign op has them in its types, since nothing else may tell its shapes.
/// The model's outputs have theirs on the function.
void Importer::keepAnnotations(const Scope &scope, const onnx::NodeProto &node,
                               Operation *op) {
  if (isa<ForeignOp>(op) || scope.annotations.empty())
    return;
  SmallVector<Type> types;
  for (const std::string &name : node.output()) {
    const onnx::TypeProto *annotation = scope.annotations.lookup(name);
    types.push_back(annotation && !scope.declarations.contains(name)
                        ? importType(*annotation, context)
                        : builder.getNoneType());
  }
  if (llvm::any_of(types, llvm::IsaPred<RankedTensorType>))
    op->setAttr(kAnnotatedAttr, builder.getTypeArrayAttr(types));
}

LogicalResult Importer::importNode(Scope &scope, onnx::NodeProto &node) {
  OperationState state(
      locateNode(context, getLabel(node), findSourceLine(node)), foreign);
  for (const std::string &name : node.input()) {
    Value operand = name.empty() ? NoneOp::create(builder, state.location,
                                                  builder.getNoneType())
                                 : scope.find(name);
    if (!operand)
      return error(node) << "reads '" << name << "', "
                         << explainAbsence(scope, name);
    state.addOperands(operand);
  }
  NodeRecord entry{&scope.graph, &node};
  bool hasKey = makeKey(scope, node, state.operands, keyBuffer);
  FailureOr<Operation *> op = hasKey ? buildLike(keyBuffer, state) : nullptr;
  if (!*op) {
    op = buildNode(scope, node, state, entry);
    // Type groups rely on the op's own invariants.
    if (failed(op) || failed((*op)->getName().verifyInvariants(*op)) ||
        failed((*op)->getName().verifyRegionInvariants(*op)))
      return failure();
    shareElements(*op);
    keepAnnotations(scope, node, *op);
    if (hasKey)
      remember(keyBuffer, node, *op);
  }
  NodeId id = record(*op, std::move(entry));
  for (auto [name, result] : llvm::zip(node.output(), (*op)->getResults()))
    if (failed(define(scope, name, result, id)))
      return failure();
  return success();
}
