// Raises a model's opset, so that its ops can take a low type.

#include "Contrib/Registry.h"
#include "Functions/Functions.h"
#include "Importer.h"
#include "NodeRaiser.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Names.h"
#include "amp/Formats/OnnxOpset.h"

using namespace mlir;
using namespace amp;
using namespace amp::onnx_format;

static int getOpset(const onnx::ModelProto &proto) {
  int64_t version = 0;
  for (const onnx::OperatorSetIdProto &opset : proto.opset_import())
    if (getDomain(opset.domain()).empty())
      version = opset.version();
  return static_cast<int>(std::clamp<int64_t>(version, 0, INT_MAX));
}

int amp::getOnnxOpset(const SourceModel &model) {
  return getOpset(*static_cast<const Model &>(model).proto);
}

/// The first opset whose Cast takes the type, in a form that the writer uses.
static int getCastOpset(Type element) { return element.isBF16() ? 13 : 7; }

bool Model::canCastTo(Type element) const {
  return getOpset(*proto) >= getCastOpset(element);
}

/// The least opset from `from` on at which the node can work in the type, or 0.
static int findOpsetFor(const onnx::NodeProto &node, Type low, int from) {
  int last = onnx::OpSchemaRegistry::DomainToVersionRange::Instance()
                 .LastReleaseVersionMap()
                 .at("");
  for (int opset = std::max(from, getCastOpset(low)); opset <= last; ++opset) {
    const onnx::OpSchema *schema =
        findSchema(node.op_type(), opset, getDomain(node.domain()).str());
    if (!schema || schema->Deprecated())
      continue;
    auto allowed = getConstraints(*schema, node).allowed;
    if (!allowed.empty() && (allowed.front() & toFloatSet(low)))
      return opset;
  }
  return 0;
}

namespace {
/// The changes that take a model to an opset. They are found before any is
/// made, so that a failure leaves the model as it was.
class OpsetChange {
public:
  OpsetChange(Model &model, int to) : model(model), to(to) {}

  /// Says which node cannot be raised and why, or nothing.
  std::optional<std::string> plan(function_ref<Type(Value)> getType);
  void apply();

private:
  void splice(onnx::GraphProto &graph);

  Model &model;
  int to;
  DenseMap<const onnx::NodeProto *, NodeRaiser::Raised> changes;
};
} // namespace

std::optional<std::string>
OpsetChange::plan(function_ref<Type(Value)> getType) {
  llvm::StringSet<> taken, read;
  std::vector<onnx::NodeProto *> nodes;
  forEachGraph(*model.proto->mutable_graph(), [&](onnx::GraphProto &graph) {
    taken.insert_range(getLocalNames(graph).keys());
    for (const onnx::ValueInfoProto &output : graph.output())
      read.insert(output.name());
    for (onnx::NodeProto &node : *graph.mutable_node()) {
      taken.insert(node.name());
      read.insert_range(node.input());
      if (getDomain(node.domain()).empty())
        nodes.push_back(&node);
    }
  });
  DenseMap<const onnx::NodeProto *, Operation *> ops;
  for (auto [op, id] : model.map.nodes)
    ops[model.nodes[id].node] = op;

  NodeRaiser raiser(getOpset(*model.proto), to, [&](const std::string &base) {
    return makeUnique(taken, base);
  });
  for (onnx::NodeProto *node : nodes) {
    SmallVector<RaisedInput> inputs(node->input_size());
    if (Operation *op = ops.lookup(node))
      for (auto [input, operand] : llvm::zip(inputs, op->getOperands()))
        if (isa<TensorType>(operand.getType()))
          input = {getType(operand), getConstant(operand)};
    // Dropout's mask changes its type, which is harmless if nothing reads it.
    std::optional<onnx::NodeProto> maskless;
    if (node->op_type() == "Dropout" && node->output_size() == 2 &&
        !read.contains(node->output(1)) && getOpset(*model.proto) < 10)
      maskless.emplace(*node).mutable_output()->RemoveLast();
    auto raised = raiser.raise(maskless ? *maskless : *node, inputs);
    if (!raised)
      return node->op_type() + " '" + getLabel(*node) +
             "' cannot be converted: " + toString(raised.takeError());
    changes[node] = std::move(*raised);
  }
  return std::nullopt;
}

/// The nodes keep their addresses, since the module aliases their tensors.
void OpsetChange::splice(onnx::GraphProto &graph) {
  auto &field = *graph.mutable_node();
  std::vector<onnx::NodeProto *> nodes(field.size());
  field.UnsafeArenaExtractSubrange(0, field.size(), nodes.data());
  for (onnx::NodeProto *node : nodes) {
    NodeRaiser::Raised raised = changes.lookup(node);
    for (onnx::NodeProto &added :
         llvm::concat<onnx::NodeProto>(raised.before, raised.after))
      addToCallOf(model, *node, added);
    field.Add(raised.before.begin(), raised.before.end());
    if (raised.itself)
      NodeRaiser::update(*node, *raised.itself);
    field.UnsafeArenaAddAllocated(node);
    field.Add(raised.after.begin(), raised.after.end());
  }
}

void OpsetChange::apply() {
  onnx::ModelProto &proto = *model.proto;
  onnx::GraphProto &main = *proto.mutable_graph();
  forEachGraph(main, [&](onnx::GraphProto &graph) { splice(graph); });
  for (onnx::OperatorSetIdProto &opset : *proto.mutable_opset_import())
    if (getDomain(opset.domain()).empty())
      opset.set_version(to);
  // From IR version 4 on, a weight among the inputs could be overridden.
  if (proto.ir_version() < 4) {
    llvm::StringSet<> weights;
    for (const onnx::TensorProto &tensor : main.initializer())
      weights.insert(tensor.name());
    for (int i = main.input_size(); i-- > 0;)
      if (weights.contains(main.input(i).name()))
        main.mutable_input()->DeleteSubrange(i, 1);
  }
  proto.set_ir_version(std::max(proto.ir_version(), getLeastIrVersion(to)));
}

/// ONNX Runtime's operators have their types at any opset, but the casts around
/// them do not.
static void withdraw(Type low, const SourceMap &map) {
  for (Operation *op : llvm::make_first_range(map.nodes)) {
    auto signature = op->getAttrOfType<SignatureAttr>(kSignatureAttr);
    if (!signature || llvm::any_of(op->getResults(), [&](Value result) {
          return getElementType(result) == low;
        }))
      continue;
    SmallVector<FloatSet> allowed(signature.getAllowed());
    for (FloatSet &set : allowed)
      set &= ~toFloatSet(low);
    op->setAttr(kSignatureAttr,
                SignatureAttr::get(op->getContext(), signature.getOpType(),
                                   signature.getOperands(),
                                   signature.getResults(), allowed));
  }
}

LogicalResult Model::admit(Type low, ArrayRef<Operation *> ops, bool needsCasts,
                           function_ref<Type(Value)> getType) {
  int from = getOpset(*proto);
  // Before opset 7 no op is described, so none would go low for it.
  if (from < 7)
    return success();
  std::map<int, std::vector<std::string>, std::greater<>> needs;
  for (Operation *op : ops) {
    const onnx::NodeProto *node =
        map.nodes.contains(op) ? nodes[map.nodes.at(op)].node : nullptr;
    if (!node || !op->hasAttr(kSignatureAttr) ||
        (!getDomain(node->domain()).empty() && canCastTo(low)))
      continue;
    if (int opset = findOpsetFor(*node, low, from); opset > from)
      needs[opset].push_back(describe(op));
  }
  if (needsCasts && !canCastTo(low))
    needs.try_emplace(getCastOpset(low), 1, "a low input or output");

  Location nowhere = UnknownLoc::get(context);
  std::string type = llvm::formatv("{0}", low);
  for (const auto &[to, needy] : needs) {
    std::string subject = needy.front();
    if (needy.size() > 1)
      subject += " and " + std::to_string(needy.size() - 1) + " more";
    OpsetChange change(*this, to);
    // A lower opset may still be in reach, for the other ops.
    if (std::optional<std::string> fault = change.plan(getType)) {
      InFlightDiagnostic warning = emitWarning(nowhere);
      warning << "cannot raise the opset from " << from << " to " << to << ": "
              << *fault;
      warning.attachNote() << "without it, " << subject << " cannot be " << type
                           << (needy.size() > 1 ? ", and stay" : ", and stays")
                           << " f32";
      warning.attachNote() << "help: export the model at opset " << to
                           << ", or use --dtype f16";
      continue;
    }
    change.apply();
    emitRemark(nowhere) << "raised the opset from " << from << " to " << to
                        << ", the first with " << type << " for " << subject;
    map = SourceMap();
    nodes.clear();
    values.clear();
    return importGraph(*this);
  }
  if (!canCastTo(low))
    withdraw(low, map);
  return success();
}
