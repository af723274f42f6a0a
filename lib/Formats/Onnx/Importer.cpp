// Builds the amp dialect from a parsed model, one op for each node.

#include "Graphs.h"
#include "Model.h"
#include "TypedOps.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Names.h"
#include "mlir/IR/Verifier.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace amp;
using namespace amp::onnx_format;

namespace {
/// The names of one graph.
struct Scope {
  onnx::GraphProto &graph;
  Scope *parent = nullptr;
  llvm::StringMap<Value> values;
  llvm::StringMap<const onnx::TypeProto *> annotations;

  Value find(StringRef name) const {
    Value value = values.lookup(name);
    return value || !parent ? value : parent->find(name);
  }
};

class Importer {
public:
  explicit Importer(Model &model)
      : model(model), context(model.context), builder(context),
        unknown(getUnknownElement(context)) {}

  LogicalResult run();

private:
  Location locate(StringRef name) {
    return NameLoc::get(builder.getStringAttr(name));
  }
  InFlightDiagnostic error(const onnx::NodeProto &node) {
    return emitError(locate(getLabel(node)))
           << node.op_type() << " '" << getLabel(node) << "' ";
  }
  NodeId record(Operation *op, NodeRecord node);
  LogicalResult define(Scope &scope, StringRef name, Value value,
                       std::optional<NodeId> definer);
  void learnElement(Value value, Type element);

  FailureOr<Operation *> buildConstant(const onnx::TensorProto &tensor,
                                       StringRef name);
  Operation *buildOpaqueConstant(Type type, StringRef name);
  LogicalResult importInitializers(Scope &scope);
  FailureOr<SmallVector<Value>> importNodes(Scope &scope);
  LogicalResult importNode(Scope &scope, onnx::NodeProto &node);
  LogicalResult importRegion(Scope &outer, const onnx::NodeProto &node,
                             StringRef attribute, TypeRange arguments,
                             OperationState &state);
  LogicalResult buildControlFlow(Scope &scope, onnx::NodeProto &node,
                                 OperationState &state);
  FailureOr<Operation *> buildConstantNode(const onnx::NodeProto &node);
  LogicalResult inferTypes(Scope &scope, onnx::NodeProto &node,
                           const onnx::OpSchema *schema,
                           const Constraints &constraints,
                           OperationState &state);
  void makeForeign(const onnx::NodeProto &node, int version,
                   OperationState &state);
  FailureOr<Operation *> buildNode(Scope &scope, onnx::NodeProto &node,
                                   OperationState &state, NodeRecord &entry);

  Model &model;
  MLIRContext *context;
  OpBuilder builder;
  Type unknown;
  llvm::StringMap<int> versions;
};
} // namespace

static StringRef getDomain(StringRef domain) {
  return domain == "ai.onnx" ? "" : domain;
}

static Type withoutShape(Type type) {
  return isa<TensorType>(type) ? UnrankedTensorType::get(getElementType(type))
                               : type;
}

NodeId Importer::record(Operation *op, NodeRecord node) {
  for (Value operand : op->getOperands())
    node.operands.push_back(model.map.values.lookup_or(operand, kNoValue));
  model.nodes.push_back(std::move(node));
  return model.map.nodes[op] = model.nodes.size() - 1;
}

LogicalResult Importer::define(Scope &scope, StringRef name, Value value,
                               std::optional<NodeId> definer) {
  ValueId id = name.empty() ? kNoValue : model.values.size();
  if (definer)
    model.nodes[*definer].results.push_back(id);
  if (name.empty())
    return success();
  if (!scope.values.try_emplace(name, value).second)
    return emitError(value.getLoc())
           << "the value '" << name << "' is defined twice";
  model.map.values[value] = id;
  model.values.push_back({name.str(), &scope.graph, {}, definer});
  return success();
}

/// An op that nothing describes gives a value of unknown type. A later use may
/// reveal it, and with it that of every value that must agree.
void Importer::learnElement(Value value, Type element) {
  for (SmallVector<Value> pending = {value}; !pending.empty();) {
    Value next = pending.pop_back_val();
    if (getElementType(next) != unknown)
      continue;
    next.setType(withElementType(next.getType(), element));
    SmallVector<Operation *> neighbours(next.getUsers());
    neighbours.push_back(next.getDefiningOp());
    for (Operation *op : neighbours) {
      auto known = dyn_cast_if_present<PrecisionOpInterface>(op);
      if (!known)
        continue;
      for (const TypeGroup &group : known.getTypeGroups()) {
        auto members = llvm::to_vector_of<Value>(group.definitions);
        for (OpOperand *use : group.uses)
          members.push_back(use->get());
        if (llvm::is_contained(members, next))
          pending.append(members);
      }
    }
  }
}

Operation *Importer::buildOpaqueConstant(Type type, StringRef name) {
  OperationState state(locate(name), ForeignOp::getOperationName());
  state.addTypes(type);
  state.addAttribute("kind", builder.getStringAttr("Constant"));
  return builder.create(state);
}

FailureOr<Operation *> Importer::buildConstant(const onnx::TensorProto &tensor,
                                               StringRef name) {
  auto fail = [&] {
    return emitError(locate(name)) << "the tensor '" << name << "' ";
  };
  FailureOr<RankedTensorType> type = importTensorType(tensor, context, fail);
  if (failed(type))
    return failure();
  if (!isPlainElement(type->getElementType()))
    return buildOpaqueConstant(*type, name);
  auto elements = importTensor(tensor, name, model.proto, context, fail);
  if (failed(elements))
    return failure();
  return ConstantOp::create(builder, locate(name), *type, *elements)
      .getOperation();
}

LogicalResult Importer::importInitializers(Scope &scope) {
  auto function = dyn_cast_if_present<func::FuncOp>(
      scope.parent ? nullptr : builder.getBlock()->getParentOp());
  for (onnx::TensorProto &tensor : *scope.graph.mutable_initializer()) {
    FailureOr<Operation *> op = buildConstant(tensor, tensor.name());
    if (failed(op))
      return failure();
    if (auto input = dyn_cast_if_present<BlockArgument>(
            scope.values.lookup(tensor.name()))) {
      if (auto constant = dyn_cast<ConstantOp>(*op); constant && function)
        function.setArgAttr(input.getArgNumber(), kDefaultAttr,
                            constant.getValue());
      (*op)->erase();
    } else if (failed(define(scope, tensor.name(), (*op)->getResult(0),
                             record(*op, {&scope.graph, nullptr, &tensor})))) {
      return failure();
    }
  }
  for (const auto &sparse : scope.graph.sparse_initializer()) {
    StringRef name = sparse.values().name();
    if (scope.values.contains(name))
      continue;
    Operation *op =
        buildOpaqueConstant(UnrankedTensorType::get(importElement(
                                sparse.values().data_type(), context)),
                            name);
    // It is no node of the graph, so the writer treats it like an input.
    model.map.nodes[op] = model.nodes.size();
    model.nodes.emplace_back();
    if (failed(define(scope, name, op->getResult(0), std::nullopt)))
      return failure();
  }
  return success();
}

/// Imports a graph's weights and nodes, and returns its outputs.
FailureOr<SmallVector<Value>> Importer::importNodes(Scope &scope) {
  onnx::GraphProto &graph = scope.graph;
  for (const auto &info : llvm::concat<const onnx::ValueInfoProto>(
           graph.value_info(), graph.output()))
    scope.annotations[info.name()] = &info.type();
  if (failed(importInitializers(scope)))
    return failure();
  sortNodes(graph);
  for (onnx::NodeProto &node : *graph.mutable_node())
    if (failed(importNode(scope, node)))
      return failure();

  SmallVector<Value> outputs;
  for (const onnx::ValueInfoProto &output : graph.output()) {
    outputs.push_back(scope.find(output.name()));
    if (!outputs.back())
      return model.error() << "nothing produces the output '" << output.name()
                           << "' of graph '" << graph.name() << "'";
    if (Type declared = getElementType(importType(output.type(), context));
        declared != unknown)
      learnElement(outputs.back(), declared);
  }
  return outputs;
}

/// A body's inputs take the types that flow into them, whatever is declared.
LogicalResult Importer::importRegion(Scope &outer, const onnx::NodeProto &node,
                                     StringRef attribute, TypeRange arguments,
                                     OperationState &state) {
  Scope scope{
      const_cast<onnx::GraphProto &>(findAttribute(node, attribute)->g()),
      &outer};
  if (scope.graph.input_size() != static_cast<int>(arguments.size()))
    return error(node) << "has a " << attribute << " with "
                       << scope.graph.input_size() << " inputs, where "
                       << arguments.size() << " are needed";
  OpBuilder::InsertionGuard guard(builder);
  Block *block = builder.createBlock(state.addRegion());
  for (auto [input, type] : llvm::zip(scope.graph.input(), arguments)) {
    Value argument = block->addArgument(getElementType(type) == unknown
                                            ? importType(input.type(), context)
                                            : type,
                                        locate(input.name()));
    if (failed(define(scope, input.name(), argument, std::nullopt)))
      return failure();
  }
  FailureOr<SmallVector<Value>> outputs = importNodes(scope);
  if (failed(outputs))
    return failure();
  record(YieldOp::create(builder, state.location, *outputs), {&scope.graph});
  return success();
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
    return buildConstant(value.t(), getLabel(node));
  onnx::TensorProto tensor;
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
  return buildConstant(tensor, getLabel(node));
}

/// Results follow the widest operand that they must agree with. Annotations
/// count only where the schema is silent, since they are often stale.
LogicalResult Importer::inferTypes(Scope &scope, onnx::NodeProto &node,
                                   const onnx::OpSchema *schema,
                                   const Constraints &constraints,
                                   OperationState &state) {
  SmallVector<Type> bound(constraints.allowed.size());
  SmallVector<ForeignOperand> operands;
  for (auto [index, operand, variable] :
       llvm::zip(llvm::seq(state.operands.size()), state.operands,
                 constraints.operands)) {
    Type element = getElementType(operand);
    operands.push_back({withoutShape(operand.getType())});
    if (isa<NoneType>(element) || element == unknown)
      continue;
    // The wrong float type is for repair to mend.
    bool mendable =
        toFloatSet(element) && variable >= 0 && constraints.allowed[variable];
    if (!accepts(*schema, index,
                 mendable
                     ? withElementType(operand.getType(),
                                       getMembers(constraints.allowed[variable],
                                                  context)[0])
                     : operand.getType()))
      return error(node) << "cannot take " << spell(operand.getType())
                         << " as input " << index << " ('"
                         << node.input(int(index)) << "')";
    if (variable < 0)
      continue;
    Type &known = bound[variable];
    if (!known || (toFloatSet(known) && toFloatSet(element)))
      known = known ? getWidest(known, element) : element;
  }
  for (auto [operand, variable] :
       llvm::zip(state.operands, constraints.operands))
    if (variable >= 0 && bound[variable])
      learnElement(operand, bound[variable]);

  state.types.resize(node.output_size());
  if (schema && !schema->outputs().empty())
    state.types = inferResults(*schema, node, operands, context);
  for (auto [index, name, type] : llvm::enumerate(node.output(), state.types)) {
    const onnx::TypeProto *annotation = scope.annotations.lookup(name);
    Type declared = annotation ? importType(*annotation, context)
                               : UnrankedTensorType::get(unknown);
    if (!type || getElementType(type) == unknown)
      type = declared;
    else if (isa<TensorType>(type) && isa<TensorType>(declared))
      type = withElementType(declared, getElementType(type));
    int variable =
        index < constraints.results.size() ? constraints.results[index] : -1;
    if (variable >= 0 && bound[variable])
      type = withElementType(type, bound[variable]);
    if (name.empty())
      type = builder.getNoneType();
  }
  return success();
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

FailureOr<Operation *> Importer::buildNode(Scope &scope, onnx::NodeProto &node,
                                           OperationState &state,
                                           NodeRecord &entry) {
  StringRef domain = getDomain(node.domain()), kind = node.op_type();
  if (!versions.contains(domain))
    return error(node) << "is in the domain '" << domain
                       << "', for which the model imports no opset";
  int version = versions[domain];
  const onnx::OpSchema *schema = onnx::OpSchemaRegistry::Instance()->GetSchema(
      node.op_type(), version, domain.str());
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
    if (const onnx::AttributeProto *given = findAttribute(node, "value"))
      value = importTensor(given->t(), "", model.proto, context,
                           [&] { return error(node) << "has a value that "; });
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
      return error(node) << "has a graph that reads '" << name
                         << "', which nothing produces";
    state.addOperands(scope.find(name));
  }
  // What the IR cannot see into must keep the types around it.
  auto isOpaque = [](Type type) { return isa<amp::OpaqueType>(type); };
  if (!getSubgraphs(node).empty() || kind == "Constant" ||
      (domain.empty() && version < 7) || llvm::any_of(state.types, isOpaque) ||
      llvm::any_of(ValueRange(state.operands).getTypes(), isOpaque))
    schema = nullptr;
  return create();
}

LogicalResult Importer::importNode(Scope &scope, onnx::NodeProto &node) {
  OperationState state(locate(getLabel(node)), ForeignOp::getOperationName());
  for (const std::string &name : node.input()) {
    Value operand = name.empty() ? NoneOp::create(builder, state.location,
                                                  builder.getNoneType())
                                 : scope.find(name);
    if (!operand)
      return error(node)
             << "reads '" << name
             << "', which nothing produces, or which depends on this node";
    state.addOperands(operand);
  }
  NodeRecord entry{&scope.graph, &node};
  FailureOr<Operation *> op = buildNode(scope, node, state, entry);
  if (failed(op))
    return failure();
  NodeId id = record(*op, std::move(entry));
  for (auto [name, result] : llvm::zip(node.output(), (*op)->getResults()))
    if (failed(define(scope, name, result, id)))
      return failure();
  return success();
}

LogicalResult Importer::run() {
  onnx::ModelProto &proto = *model.proto;
  for (const auto &opset : proto.opset_import())
    versions[getDomain(opset.domain())] =
        static_cast<int>(std::clamp<int64_t>(opset.version(), 0, INT_MAX));
  Location nowhere = builder.getUnknownLoc();
  model.module = ModuleOp::create(nowhere);
  builder.setInsertionPointToStart(model.module->getBody());
  auto function = func::FuncOp::create(builder, nowhere, "main",
                                       builder.getFunctionType({}, {}));
  Block *block = function.addEntryBlock();
  builder.setInsertionPointToStart(block);

  // Before IR version 4 every weight had to be an input; since then, that makes
  // it a default which callers may override.
  Scope scope{*proto.mutable_graph()};
  llvm::StringSet<> weights;
  if (proto.ir_version() < 4)
    for (const onnx::TensorProto &tensor : scope.graph.initializer())
      weights.insert(tensor.name());
  SmallVector<DictionaryAttr> argumentAttrs;
  for (const onnx::ValueInfoProto &input : scope.graph.input()) {
    if (weights.contains(input.name()))
      continue;
    Value argument = block->addArgument(importType(input.type(), context),
                                        locate(input.name()));
    if (failed(define(scope, input.name(), argument, std::nullopt)))
      return failure();
    NamedAttrList attributes;
    attributes.set(kNameAttr, builder.getStringAttr(input.name()));
    auto dims = llvm::map_to_vector(
        input.type().tensor_type().shape().dim(),
        [](auto &dim) { return StringRef(dim.dim_param()); });
    if (!llvm::all_of(dims, std::mem_fn(&StringRef::empty)))
      attributes.set(kDimNamesAttr, builder.getStrArrayAttr(dims));
    argumentAttrs.push_back(attributes.getDictionary(context));
  }
  function.setType(builder.getFunctionType(block->getArgumentTypes(), {}));
  function.setAllArgAttrs(argumentAttrs);

  FailureOr<SmallVector<Value>> outputs = importNodes(scope);
  if (failed(outputs))
    return failure();
  SmallVector<DictionaryAttr> resultAttrs;
  SmallVector<Value> returned = *outputs;
  for (auto [output, value] : llvm::zip(scope.graph.output(), returned)) {
    Type declared = getElementType(importType(output.type(), context));
    if (declared != unknown && declared != getElementType(value)) {
      if (!toFloatSet(declared) || !toFloatSet(getElementType(value)) ||
          !isa<TensorType>(value.getType()) || isa<BlockArgument>(value))
        return model.error()
               << "the output '" << output.name() << "' is declared as "
               << declared << ", but " << describeSource(value) << " gives "
               << getElementType(value);
      value = CastOp::create(builder, locate(output.name()),
                             withElementType(value.getType(), declared), value);
      value.getDefiningOp()->setAttr(kImpliedAttr, builder.getUnitAttr());
    }
    resultAttrs.push_back(builder.getDictionaryAttr(
        builder.getNamedAttr(kNameAttr, builder.getStringAttr(output.name()))));
  }
  record(func::ReturnOp::create(builder, nowhere, returned), {&scope.graph});
  function.setType(builder.getFunctionType(block->getArgumentTypes(),
                                           ValueRange(returned).getTypes()));
  function.setAllResultAttrs(resultAttrs);
  for (auto [value, id] : model.map.values)
    model.values[id].element = getElementType(value);
  return verify(*model.module);
}

LogicalResult onnx_format::importGraph(Model &model) {
  model.context->loadDialect<AmpDialect, func::FuncDialect>();
  return Importer(model).run();
}
