#include "Job.h"
#include "amp/Analysis/Costs.h"
#include "amp/Analysis/TypeGraph.h"
#include "amp/Dialect/Functions.h"
#include "amp/Dialect/Likeness.h"
#include "amp/Dialect/Names.h"

using namespace mlir;
using namespace amp;

namespace {
/// Adds one function to an outcome.
class GraphRecorder {
public:
  GraphRecorder(Outcome &outcome, const ShapeAnalysis &shapes)
      : outcome(outcome), function(shapes.getFunction()), shapes(shapes) {}

  void run();

private:
  using Kind = Outcome::Kind;
  using Index = Outcome::Index;

  Index add(Kind kind, StringRef name, StringRef op, Value value);
  void connect(Value value, Index user);
  void visit(Operation *op);
  void visitBodies(Operation *op, Index index);

  Outcome &outcome;
  func::FuncOp function;
  const ShapeAnalysis &shapes;
  DenseMap<Value, Index> producers;
  /// The parts of nodes that an edge has been drawn through.
  DenseSet<std::pair<Operation *, Index>> followed;
  std::optional<Index> owner;
  StringRef body;
};
} // namespace

static std::string formatType(Type type) {
  if (isMixable(type))
    return type.isF32() ? "f32" : type.isF16() ? "f16" : "bf16";
  return type ? llvm::formatv("{0}", type).str() : "";
}

static Outcome::Kind classify(Operation *op) {
  if (!isLike<CastOp>(op))
    return isConstant(op) ? Outcome::Kind::Constant : Outcome::Kind::Op;
  return isFloatCast(op) ? Outcome::Kind::Cast : Outcome::Kind::Conversion;
}

static void readDecision(Operation *op, Outcome::Node &node, bool isWhole) {
  auto text = [&](StringRef name, StringRef otherwise) {
    auto value = op->getAttrOfType<StringAttr>(name);
    return (value ? value.getValue() : otherwise).str();
  };
  Type type = getPrecision(op);
  if (type)
    node.type = formatType(type);
  node.precision = toFloatSet(type);
  node.isUndescribed =
      getDescriber(op)
          ? type && getLikeness(op).empty() &&
                cast<PrecisionOpInterface>(op).getTypeGroups().empty()
          : isa<ForeignOp>(op) && !op->hasAttr(kSignatureAttr) &&
                node.op != "Constant";
  if (op->hasAttr(kPinAttr))
    node.pinner = op->hasAttr(kPinReasonAttr) ? Outcome::Pinner::Policy
                                              : Outcome::Pinner::Attribute;
  node.list = text(kListAttr, "none");
  if (isWhole || !node.isLow())
    node.reason = text(kReasonAttr,
                       !type ? "it has no float operand"
                       : node.isUndescribed
                           ? "nothing describes this op, so it keeps its types"
                           : "it keeps its type");
}

Outcome::Index GraphRecorder::add(Kind kind, StringRef name, StringRef op,
                                  Value value) {
  Outcome::Node node{kind, name.str(), op.str()};
  if (value) {
    node.type = node.gives = formatType(getElementType(value));
    node.precision = toFloatSet(getElementType(value));
    if (const std::optional<Shape> &shape = shapes.get(value).shape)
      node.shape = shapes.getSymbols().format(*shape);
  }
  node.owner = owner;
  node.body = body;
  outcome.nodes.push_back(std::move(node));
  return outcome.nodes.size() - 1;
}

void GraphRecorder::connect(Value first, Index user) {
  // Ops that are no nodes may form a chain of any length.
  for (SmallVector<Value> pending = {first}; !pending.empty();) {
    Value value = pending.pop_back_val();
    auto producer = producers.find(value);
    if (Operation *op = value.getDefiningOp();
        producer == producers.end() && op && isPart(op)) {
      size_t before = pending.size();
      if (followed.insert({op, user}).second)
        op->walk([&](Operation *inner) {
          if (inner == op ||
              (isa<YieldOp>(inner) && inner->getParentOp() == op))
            llvm::append_range(pending, inner->getOperands());
        });
      std::reverse(pending.begin() + before, pending.end());
    } else if (producer != producers.end() && producer->second != user &&
               !llvm::is_contained(outcome.nodes[user].inputs,
                                   producer->second)) {
      outcome.nodes[user].inputs.push_back(producer->second);
      outcome.nodes[producer->second].users.push_back(user);
    }
  }
}

/// What a node gives, once its other ops have had the result.
static Value getShown(Value value) {
  while (isInner(value))
    value = (*value.user_begin())->getResult(0);
  return value;
}

void GraphRecorder::visit(Operation *op) {
  if (!isDescribed(op) || isPart(op)) {
    for (Region &region : op->getRegions())
      for (Operation &inner : region.getOps())
        visit(&inner);
    return;
  }
  Kind kind = classify(op);
  Index index = add(kind, getNodeName(op),
                    kind == Kind::Op         ? getSourceType(op)
                    : kind == Kind::Constant ? "Constant"
                                             : "Cast",
                    op->getNumResults() ? getShown(op->getResult(0)) : Value());
  for (Value operand : op->getOperands())
    connect(operand, index);

  Outcome::Node &node = outcome.nodes[index];
  node.source = op;
  for (Value result : op->getResults()) {
    producers[result] = index;
    node.bytes += countBytes(result, shapes);
  }
  if (kind != Kind::Constant)
    outcome.tensorBytes += node.bytes;
  if (kind == Kind::Op) {
    readDecision(op, node, /*isWhole=*/true);
    node.line = getSourceLine(op->getLoc());
    node.flops = node.precision ? countFlops(op, shapes) : 0;
  } else if (kind != Kind::Constant) {
    node.from = formatType(getElementType(op->getOperand(0)));
    node.bytes += countBytes(op->getOperand(0), shapes);
  }
  if (isLike<IfOp, LoopOp, ScanOp>(op))
    visitBodies(op, index);
}

/// A body reads the op's operands, and the op reads what the body yields.
void GraphRecorder::visitBodies(Operation *op, Index index) {
  auto outer = std::pair(owner, body);
  for (auto [number, region] : llvm::enumerate(op->getRegions())) {
    owner = index;
    body = !isLike<IfOp>(op) ? "body" : number ? "else" : "then";
    for (auto [argument, operand] :
         llvm::zip(region.getArguments(), op->getOperands())) {
      Index input =
          add(Kind::Input, "input " + std::to_string(argument.getArgNumber()),
              "Body input", argument);
      producers[argument] = input;
      connect(operand, input);
    }
    for (Operation &inner : region.getOps()) {
      visit(&inner);
      if (inner.hasTrait<OpTrait::IsTerminator>())
        for (Value yielded : inner.getOperands())
          connect(yielded, index);
    }
  }
  std::tie(owner, body) = outer;
}

void GraphRecorder::run() {
  for (BlockArgument argument : function.getArguments())
    producers[argument] =
        add(Kind::Input, getInputName(function, argument.getArgNumber()),
            "Input", argument);
  for (Operation &op : function.getOps()) {
    visit(&op);
    if (isa<func::ReturnOp>(op))
      for (auto [number, value] : llvm::enumerate(op.getOperands()))
        connect(value, add(Kind::Output, getOutputName(function, number),
                           "Output", value));
  }
}

static void recordOps(Outcome &outcome, const ShapeAnalysis &shapes) {
  DenseSet<OperationName> seenLow;
  shapes.getFunction().walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isComputation(op))
      return;
    if (!isa<ForeignOp>(op) && isLow(getPrecision(op)) &&
        !seenLow.insert(op->getName()).second)
      return outcome.summary.addOp(/*isLow=*/true, countFlops(op, shapes));
    Outcome::Node &node = outcome.nodes.emplace_back();
    node.name = getNodeName(op);
    node.op = getSourceType(op);
    node.source = op;
    readDecision(op, node, /*isWhole=*/false);
    node.flops = node.precision ? countFlops(op, shapes) : 0;
  });
}

/// The map is of the import, so it holds only for what the passes never erase.
static void readSourceNames(const SourceModel &model, Outcome &outcome) {
  for (Outcome::Node &node : outcome.nodes) {
    auto id = model.map.nodes.find(node.source);
    if (node.kind != Outcome::Kind::Op || id == model.map.nodes.end())
      continue;
    node.scope = model.getScope(id->second);
    for (Value result : node.source->getResults())
      if (auto value = model.map.values.find(result);
          value != model.map.values.end())
        node.tensors.push_back(model.getValueName(value->second));
  }
}

/// Only calibration pins an op after the model has arrived.
static void markPinsFromSamples(const Outcome &arrival, Outcome &outcome) {
  DenseSet<Operation *> wasFree;
  for (const Outcome::Node &node : arrival.getOps())
    if (node.pinner == Outcome::Pinner::None)
      wasFree.insert(node.source);
  for (Outcome::Node &node : outcome.nodes)
    if (node.pinner != Outcome::Pinner::None && wasFree.contains(node.source))
      node.pinner = Outcome::Pinner::Samples;
}

bool amp::needsWholeOutcome(const Job &job) {
  return job.needsReport || !job.options.explain.empty() ||
         !job.options.calibrate.empty();
}

Outcome amp::recordOutcome(const Job &job, const SizesByFunction &known) {
  ModuleOp module = job.module.get();
  bool isWhole = needsWholeOutcome(job);
  Outcome outcome;
  size_t count = 0;
  module.walk([&](Operation *op) {
    ++count;
    outcome.summary.casts += classify(op) == Outcome::Kind::Cast;
  });
  outcome.nodes.reserve(count);
  for (func::FuncOp function : getFunctions(module)) {
    outcome.summary.weightBytes += countWeightBytes(function);
    std::optional<ShapeAnalysis> own;
    const ShapeAnalysis &shapes =
        known.contains(function) ? *known.at(function) : own.emplace(function);
    if (isWhole)
      GraphRecorder(outcome, shapes).run();
    else
      recordOps(outcome, shapes);
    if (job.paintLog.ops.empty() && !TypeGraph(function).getSlots().empty())
      outcome.isPainted = false;
  }
  for (const Outcome::Node &node : outcome.getOps())
    outcome.summary.addOp(node.isLow(), node.flops);
  markPinsFromSamples(job.arrival, outcome);
  if (job.source && isWhole)
    readSourceNames(*job.source, outcome);

  DenseMap<Operation *, Outcome::Index> indices(outcome.nodes.size());
  for (auto [index, node] : llvm::enumerate(outcome.nodes))
    if (node.source)
      indices[node.source] = index;
  for (Outcome::Node &node : outcome.nodes) {
    auto entry = job.paintLog.ops.find(node.source);
    if (node.kind != Outcome::Kind::Op || entry == job.paintLog.ops.end())
      continue;
    node.ground = entry->second.ground;
    node.hazard = entry->second.hazard;
    node.bounds = entry->second.bounds;
    if (auto cause = indices.find(
            entry->second.cause ? getWhole(entry->second.cause) : nullptr);
        cause != indices.end() && cause->first != node.source)
      node.cause = cause->second;
  }
  return outcome;
}

SmallVector<const Outcome::Node *> Outcome::getCauses(const Node &node) const {
  SmallVector<const Node *> chain = {&node};
  while (chain.back()->cause && chain.size() < nodes.size())
    chain.push_back(&nodes[*chain.back()->cause]);
  return chain;
}
