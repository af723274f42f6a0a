// Imports graphs: their inputs, weights and outputs.

#include "Importer.h"
#include "amp/Dialect/Names.h"
#include "amp/Support/Limits.h"
#include "mlir/IR/Verifier.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace amp;
using namespace amp::onnx_format;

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
  if (!scope.values.try_emplace(llvm::CachedHashStringRef(name), value).second)
    return emitError(value.getLoc())
           << "the value '" << name << "' is defined twice";
  model.map.values[value] = id;
  model.values.push_back({name.str(), &scope.graph, {}, definer});
  return success();
}

LogicalResult Importer::importInitializers(Scope &scope) {
  auto function = dyn_cast_if_present<func::FuncOp>(
      scope.parent ? nullptr : builder.getBlock()->getParentOp());
  for (onnx::TensorProto &tensor : *scope.graph.mutable_initializer()) {
    FailureOr<Operation *> op =
        buildConstant(tensor, tensor.name(), model.proto);
    if (failed(op))
      return failure();
    if (auto input = dyn_cast_if_present<BlockArgument>(
            scope.values.lookup(llvm::CachedHashStringRef(tensor.name())))) {
      if (Type stored = getElementType((*op)->getResult(0));
          function && stored != getElementType(input))
        return model.error()
               << "the input '" << tensor.name() << "' is "
               << getElementType(input) << ", but its default is " << stored;
      if (function && function.getArgAttr(input.getArgNumber(), kDefaultAttr))
        return model.error()
               << "the input '" << tensor.name() << "' has two defaults";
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
    auto error = [&] {
      return model.error() << "the sparse tensor '" << name << "' ";
    };
    if (failed(checkTensor(sparse.values(), error)) ||
        (sparse.has_indices() && failed(checkTensor(sparse.indices(), error))))
      return failure();
    // It is an input's default.
    if (isa_and_present<BlockArgument>(
            scope.values.lookup(llvm::CachedHashStringRef(name))))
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

static bool isReady(const Scope &scope, onnx::NodeProto &node) {
  bool ready = true;
  auto require = [&](const std::string &name) {
    ready &= name.empty() || scope.find(name);
  };
  llvm::for_each(node.input(), require);
  forEachCapture(node, require);
  return ready;
}

/// Imports a graph's weights and nodes, and returns its outputs.
FailureOr<SmallVector<Value>> Importer::importNodes(Scope &scope) {
  onnx::GraphProto &graph = scope.graph;
  for (const auto &info : llvm::concat<const onnx::ValueInfoProto>(
           graph.value_info(), graph.output()))
    scope.annotations[info.name()] = &info.type();
  if (failed(importInitializers(scope)))
    return failure();
  // Few graphs need sorting.
  bool isSorted = false;
  for (int i = 0; i < graph.node_size(); ++i) {
    if (!isSorted &&
        (scope.parent || !isReady(scope, *graph.mutable_node(i)))) {
      sortNodes(graph, i);
      isSorted = true;
    }
    if (failed(importNode(scope, *graph.mutable_node(i))))
      return failure();
  }

  SmallVector<Value> outputs;
  for (const onnx::ValueInfoProto &output : graph.output()) {
    outputs.push_back(scope.find(output.name()));
    if (!outputs.back())
      return model.error() << "nothing produces the output '" << output.name()
                           << "' of graph '" << graph.name() << "'";
    Type declared = importType(output.type(), context);
    if (getElementType(outputs.back()) == unknown &&
        isa<SequenceType>(declared))
      retype(outputs.back(), SequenceType::get(context, unknown));
    if (getElementType(declared) != unknown && !isa<amp::OpaqueType>(declared))
      learnElement(outputs.back(), getElementType(declared));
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

/// Null where an output says nothing of its shape. ONNX's checker demands one,
/// so people write no axes, or a size of 0, where they do not know it.
static Type getDeclaredShape(const onnx::ValueInfoProto &output,
                             MLIRContext *context) {
  auto type = dyn_cast<RankedTensorType>(importType(output.type(), context));
  if (!type || !type.getRank())
    return {};
  return type.clone(llvm::map_to_vector(type.getShape(), [](int64_t size) {
    return size ? size : ShapedType::kDynamic;
  }));
}

LogicalResult Importer::run() {
  onnx::ModelProto &proto = *model.proto;
  for (const auto &opset : proto.opset_import())
    versions[getDomain(opset.domain())] =
        static_cast<int>(std::clamp<int64_t>(opset.version(), 0, INT_MAX));
  Location nowhere = builder.getUnknownLoc();
  func::FuncOp function = startModule(model, builder);
  Block *block = &function.front();

  // Before IR version 4 every weight had to be an input; since then, that makes
  // it a default which callers may override.
  Scope scope{*proto.mutable_graph()};
  unsigned count = scope.graph.node_size() + scope.graph.initializer_size() +
                   scope.graph.input_size() + 1;
  scope.values.reserve(count);
  model.nodes.reserve(count);
  model.values.reserve(count + count / 8);
  model.map.nodes.reserve(count);
  model.map.values.reserve(count);
  llvm::StringSet<> weights;
  if (proto.ir_version() < 4)
    for (const onnx::TensorProto &tensor : scope.graph.initializer())
      weights.insert(tensor.name());
  SmallVector<DictionaryAttr> argumentAttrs;
  for (const onnx::ValueInfoProto &input : scope.graph.input()) {
    if (weights.contains(input.name()))
      continue;
    if (int rank = input.type().tensor_type().shape().dim_size();
        rank > limits::kRank)
      return model.error() << "the input '" << input.name() << "' has " << rank
                           << " axes, and the limit is " << limits::kRank;
    Value argument = block->addArgument(importType(input.type(), context),
                                        locate(input.name()));
    if (failed(define(scope, input.name(), argument, std::nullopt)))
      return failure();
    NamedAttrList attributes;
    attributes.set(kNameAttr, builder.getStringAttr(input.name()));
    auto dims = llvm::map_to_vector(
        input.type().tensor_type().shape().dim(), [](auto &dim) {
          // Some exporters give every dynamic size the same placeholder.
          StringRef name = dim.dim_param();
          return llvm::is_contained({"?", "*", "-1", "None"}, name) ? "" : name;
        });
    if (!llvm::all_of(dims, std::mem_fn(&StringRef::empty)))
      attributes.set(kDimNamesAttr, builder.getStrArrayAttr(dims));
    argumentAttrs.push_back(attributes.getDictionary(context));
  }
  function.setType(builder.getFunctionType(block->getArgumentTypes(), {}));
  function.setAllArgAttrs(argumentAttrs);

  for (const onnx::ValueInfoProto &output : scope.graph.output())
    if (Type shape = getDeclaredShape(output, context))
      scope.declarations[output.name()] = shape;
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
    NamedAttrList attributes;
    attributes.set(kNameAttr, builder.getStringAttr(output.name()));
    if (Type shape = scope.declarations.lookup(output.name()))
      attributes.set(kDeclaredAttr, TypeAttr::get(shape));
    resultAttrs.push_back(attributes.getDictionary(context));
  }
  record(func::ReturnOp::create(builder, nowhere, returned), {&scope.graph});
  function.setType(builder.getFunctionType(block->getArgumentTypes(),
                                           ValueRange(returned).getTypes()));
  function.setAllResultAttrs(resultAttrs);
  for (auto [value, id] : model.map.values)
    model.values[id].element = getElementType(value);
  return hasRetyped ? verify(*model.module) : success();
}

LogicalResult onnx_format::importGraph(Model &model) {
  model.context->loadDialect<AmpDialect, func::FuncDialect>();
  return Importer(model).run();
}
