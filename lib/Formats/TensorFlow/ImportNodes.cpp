// Makes the ops for a node that calls no function.

#include "Importer.h"
#include "amp/Dialect/Constants.h"

using namespace mlir;

namespace amp::tf {

static bool isPlainTensor(Type type) {
  return isa<TensorType>(type) && isPlainElement(getElementType(type));
}

Type Importer::getType(const Site &site, const TensorShape *shape) {
  Type element = importElement(site.type, context);
  if (site.isList)
    return isPlainElement(element) ? SequenceType::get(context, element)
                                   : importElement(DT_VARIANT, context);
  return site.type == DT_RESOURCE || site.type == DT_VARIANT
             ? element
             : importShape(shape, element);
}

void Importer::learnType(Value value, Type wanted) {
  if (getElementType(value) != importElement(DT_INVALID, context) ||
      !value.getDefiningOp<ForeignOp>())
    return;
  value.setType(isa<TensorType>(wanted)
                    ? withElementType(value.getType(), getElementType(wanted))
                    : importElement(DT_VARIANT, context));
}

LogicalResult Importer::readInput(NodeRef at, unsigned index) {
  Port port = at.entry().inputs[index];
  const auto &values = at.instance.entries[port.entry].values;
  Value value = port.index < values.size() ? values[port.index] : Value();
  at.imported().inputs.resize(at.entry().inputs.size());
  at.use(index).source = value;
  if (!value)
    return error(at) << "reads '" << at.node().input(static_cast<int>(index))
                     << "', which gives no tensor";
  if (!at.entry().sites)
    return success();
  Type wanted = getType(at.entry().sites->inputs[index]);
  learnType(value, wanted);
  Type given = getElementType(value), element = getElementType(wanted);
  if (!isPlainElement(element) || !isPlainElement(given) ||
      (isa<SequenceType>(value.getType()) && isa<TensorType>(wanted)) ||
      (toFloatSet(element) && toFloatSet(given)) || element == given)
    return success();
  InFlightDiagnostic failure =
      error(at) << "takes " << element << " as input " << index << ", but '"
                << at.node().input(static_cast<int>(index)) << "' is " << given;
  failure.attachNote()
      << "help: only float types are repaired; add a Cast to the model";
  return failure;
}

LogicalResult Importer::readInputs(NodeRef at) {
  at.imported().exists = true;
  for (unsigned index = 0; index < at.entry().inputs.size(); ++index)
    if (failed(readInput(at, index)))
      return failure();
  return success();
}

bool Importer::keepsOutputs(NodeRef at) const {
  const auto &readers = at.entry().readers;
  return !at.instance.caller && fetched.contains(at.number) &&
         llvm::any_of(llvm::drop_begin(readers, !readers.empty()),
                      std::identity());
}

/// Keras 2 writes a layer norm around a batch norm whose scale is a Fill.
/// TensorFlow 2.15 fuses that into a kernel that it lacks for f16.
static bool isFusedWrongly(NodeRef at, const Graph &graph) {
  constexpr int kTensorFlow215 = 1645;
  return at.entry().is({"FusedBatchNormV3"}) &&
         graph.versions().producer() <= kTensorFlow215 &&
         at.instance.body->entries[at.entry().inputs[1].entry].is({"Fill"});
}

FloatSet Importer::getAllowed(NodeRef at) {
  const Sites &sites = *at.entry().sites;
  FloatSet own = 0, painted = 0;
  for (const Site &site : llvm::concat<const Site>(sites.inputs, sites.outputs))
    (site.isPainted ? painted : own) |=
        toFloatSet(importElement(site.type, context));
  if (!painted)
    return own;
  return keepsOutputs(at) || isFusedWrongly(at, model.meta->graph_def())
             ? painted
             : painted | sites.allowed;
}

/// Every float inside a node has its painted type. Any other float input has
/// to be what the node says.
void Importer::stamp(NodeRef at, Operation *op, ArrayRef<Term> operands,
                     FloatSet allowed) {
  const Sites &sites = *at.entry().sites;
  bool isWhole = isa<ForeignOp>(op) &&
                 cast<ForeignOp>(op).getFormat() == kTensorFlowFormat;
  SmallVector<unsigned> sets = {allowed};
  SmallVector<int> inputs, results;
  for (auto [index, term] : llvm::enumerate(operands)) {
    const Site *site = term.input ? &sites.inputs[*term.input] : nullptr;
    FloatSet given = term.value ? toFloatSet(getElementType(term.value)) : 0;
    FloatSet stated = site ? toFloatSet(importElement(site->type, context)) : 0;
    if (site)
      at.use(*term.input) = {at.input(*term.input), op,
                             static_cast<unsigned>(index)};
    if (!given || (isWhole && !site->isPainted && !stated)) {
      inputs.push_back(-1);
    } else if (stated && !site->isPainted &&
               !widenings.contains(term.value.getDefiningOp())) {
      inputs.push_back(static_cast<int>(sets.size()));
      sets.push_back(stated);
    } else {
      inputs.push_back(0);
    }
  }
  for (auto [index, type] : llvm::enumerate(op->getResultTypes()))
    results.push_back(toFloatSet(getElementType(type)) &&
                              (!isWhole || sites.outputs[index].isPainted)
                          ? 0
                          : -1);
  op->setAttr(kSignatureAttr, SignatureAttr::get(context, at.node().op(),
                                                 inputs, results, sets));
}

LogicalResult Importer::importConstant(NodeRef at) {
  const Tensor &tensor = getAttr(at.node(), "value").tensor();
  if (tensor.dtype() != at.entry().sites->outputs[0].type)
    return error(at) << "lacks a value of its dtype";
  FailureOr<ElementsAttr> elements =
      importTensor(tensor, at.node().name(), model.message, context,
                   filledBytes, [&] { return error(at); });
  if (failed(elements))
    return failure();
  auto op =
      ConstantOp::create(builder, locate(at), elements->getType(), *elements);
  shapes->extend(op);
  at.imported().values = {op};
  return success();
}

/// Handles and lists are never cast, so a node that only hands one on needs no
/// op. Nor does reading a variable whose value is known.
bool Importer::importAlias(NodeRef at) {
  const Body::Entry &entry = at.entry();
  bool isKnownVariable =
      entry.is({"ReadVariableOp"}) && isPlainTensor(at.input(0).getType());
  bool handsOn = entry.is({"Identity", "Snapshot", "StopGradient"}) &&
                 (!isPlainTensor(getType(entry.sites->outputs[0])) ||
                  isa<SequenceType>(at.input(0).getType()));
  if (!isKnownVariable && !handsOn)
    return false;
  at.imported().values = {at.input(0)};
  return true;
}

bool Importer::importLowered(NodeRef at) {
  const Sites &sites = *at.entry().sites;
  const Lowerer *lowerer = findLowerer(at.node().op());
  auto inputs = llvm::map_to_vector(at.imported().inputs,
                                    [](const Use &use) { return use.source; });
  if (!lowerer || inputs.empty() ||
      !llvm::all_of(ValueRange(inputs).getTypes(), isPlainTensor) ||
      !llvm::all_of(sites.outputs, [&](const Site &site) {
        return isPlainTensor(getType(site));
      }))
    return false;
  Lowering lowering(at.node(), sites, inputs, at.entry().readers,
                    ImplicitLocOpBuilder(locate(at), builder), *shapes);
  Values values = (*lowerer)(lowering);
  if (values.empty()) {
    for (const Lowering::Made &made : llvm::reverse(lowering.made))
      made.op->erase();
    return false;
  }
  FloatSet allowed = getAllowed(at);
  if (lowering.widening) {
    widenings.insert(lowering.widening);
    shapes->extend(lowering.widening);
    allowed = kF32;
  }
  Operation *leader =
      lowering.leader ? lowering.leader : lowering.made.back().op;
  Attribute number = builder.getI64IntegerAttr(compounds++);
  for (const Lowering::Made &made : lowering.made) {
    if (!isa<ConstantOp, NoneOp, CastOp>(made.op))
      stamp(at, made.op, made.operands, allowed);
    if (lowering.made.size() > 1)
      made.op->setAttr(made.op == leader ? kWholeAttr : kPartAttr, number);
    shapes->extend(made.op);
  }
  at.imported().values.assign(values.begin(), values.end());
  return true;
}

/// TensorFlow 1 orders the ops on an array by a float that flows from one to
/// the next, which here stands for the array's items. Null for an op that gives
/// none, and for items that would pass for a flow of another float type.
static Type getFlowType(NodeRef at, MLIRContext *context) {
  if (at.entry().is({"TensorArrayScatterV3", "TensorArrayWriteV3"}))
    return dyn_cast<SequenceType>(at.input(3).getType());
  Type element = importElement(getAttr(at.node(), "dtype").type(), context);
  return at.entry().is({"TensorArrayV3"}) &&
                 (element.isF32() || element.isInteger())
             ? SequenceType::get(context, element)
             : Type();
}

/// A known op's plain attributes, and what keeps it from running if that is
/// more than the want of a kernel.
static NamedAttrList getParameters(const Node &node, Builder &builder) {
  NamedAttrList parameters;
  for (const Attr &attr : node.attr()) {
    const AttrValue &value = attr.value();
    if (attr.key().empty() || attr.key().starts_with('_'))
      continue;
    if (value.has_b() || value.has_i())
      parameters.set(attr.key(), builder.getI64IntegerAttr(
                                     value.has_b() ? value.b() : value.i()));
    else if (value.has_f())
      parameters.set(attr.key(), builder.getF32FloatAttr(value.f()));
    else if (value.has_s())
      parameters.set(attr.key(), builder.getStringAttr(value.s()));
  }
  StringRef obstacle;
  if (isOneOf(node, {"ReadVariableOp", "ResourceGather", "ResourceGatherNd",
                     "VarHandleOp", "VariableV2"}))
    obstacle = "only a SavedModel's variables run, and only those that are "
               "stored whole and never written";
  else if (findLowerer(node.op()))
    obstacle =
        "there is no kernel for this form of the operator, or its ranks, axes "
        "or strides are not known in time (--input-shape may help)";
  if (!obstacle.empty())
    parameters.set("obstacle", builder.getStringAttr(obstacle));
  return parameters;
}

void Importer::importForeign(NodeRef at, bool isFlat) {
  const Body::Entry &entry = at.entry();
  OperationState state(locate(at), ForeignOp::getOperationName());
  state.addAttribute("kind", builder.getStringAttr(at.node().op()));
  state.addAttribute("format", builder.getStringAttr(kTensorFlowFormat));
  SmallVector<Term> operands;
  for (auto [index, use] : llvm::enumerate(at.imported().inputs))
    if (use.source) {
      operands.emplace_back(use.source, index);
      use = {use.source, nullptr, static_cast<unsigned>(state.operands.size())};
      state.addOperands(use.source);
    }
  const auto &annotations = getAttr(at.node(), "_output_shapes").list().shape();
  // A function numbers an unknown op's outputs only within each name.
  bool isAnnotated =
      std::cmp_equal(annotations.size(), entry.readers.size()) &&
      (entry.sites || !at.instance.body->function || annotations.size() == 1);
  // A list that comes from an unknown op is opaque, and so are those made from
  // it.
  bool isOpaque = entry.sites && llvm::any_of(operands, [&](const Term &term) {
                    return entry.sites->inputs[*term.input].isPainted &&
                           isa<amp::OpaqueType>(term.value.getType());
                  });
  for (int index = 0; index < std::ssize(entry.readers); ++index) {
    Site site = entry.sites ? entry.sites->outputs[index] : Site();
    Type type = getType(site, isAnnotated ? &annotations[index] : nullptr);
    if (site.isList && isOpaque)
      type = importElement(DT_VARIANT, context);
    // As in the sum of two lists, which gradients have.
    if (site.isPainted && site.type == DT_VARIANT && !isOpaque &&
        entry.is({"AddN", "ZerosLike"}) && !operands.empty())
      type = operands.front().value.getType();
    state.addTypes(type);
  }
  bool isArray = entry.sites && at.node().op().starts_with("TensorArray");
  if (Type list = isArray ? getFlowType(at, context) : Type())
    state.types.back() = list;
  NamedAttrList parameters =
      entry.sites ? getParameters(at.node(), builder) : NamedAttrList();
  if (const TensorShape *held =
          entry.is({"ReadVariableOp"}) ? handles.lookup(at.input(0)) : nullptr)
    parameters.set("result",
                   TypeAttr::get(getType(entry.sites->outputs[0], held)));
  if (!parameters.empty())
    state.addAttribute("parameters", parameters.getDictionary(context));

  Operation *op = builder.create(state);
  for (Use &use : at.imported().inputs)
    use.owner = use.source ? op : nullptr;
  // Nothing ties the two ends of a loop's way back, so both keep their types.
  bool closesCycle = isFlat && (entry.is({"Enter", "NextIteration"}) ||
                                startsIteration(*at.instance.body, at.number));
  if (entry.sites && (isOpaque || closesCycle || isArray))
    op->setAttr(kSignatureAttr,
                SignatureAttr::get(context, at.node().op(), {}, {}, {}));
  else if (entry.sites)
    stamp(at, op, operands,
          entry.is({"AddN", "ZerosLike"}) && isa<SequenceType>(state.types[0])
              ? kAnyFloat
              : getAllowed(at));
  if (entry.is({"VarHandleOp"}) && getAttr(at.node(), "shape").has_shape())
    handles[op->getResult(0)] = &getAttr(at.node(), "shape").shape();
  shapes->extend(op);
  at.imported().values.assign(op->result_begin(), op->result_end());
}

/// A chain of nodes that each add an axis would take quadratic memory.
LogicalResult Importer::importNode(NodeRef at, bool isFlat) {
  if (failed(importAnyNode(at, isFlat)))
    return failure();
  for (Value value : at.imported().values)
    if (const auto &shape = shapes->get(value).shape;
        shape && shape->size() > limits::kRank)
      return error(at) << "gives " << shape->size()
                       << " axes, over the limit of " << limits::kRank;
  return success();
}

LogicalResult Importer::importAnyNode(NodeRef at, bool isFlat) {
  const Body::Entry &entry = at.entry();
  if (at.imported().exists || entry.is({"NoOp"}))
    return success();
  if (startsIteration(*at.instance.body, at.number)) {
    at.imported().exists = true;
    for (auto [index, input] : llvm::enumerate(entry.inputs))
      if (!at.instance.body->entries[input.entry].is({"NextIteration"}) &&
          failed(readInput(at, index)))
        return failure();
  } else if (failed(readInputs(at))) {
    return failure();
  }
  if (!entry.sites) {
    importForeign(at, isFlat);
    return success();
  }
  const auto &outputs = entry.sites->outputs;
  for (auto import : {&Importer::importCall, &Importer::importBranches,
                      &Importer::importWhile})
    if (FailureOr<bool> done = (this->*import)(at); failed(done) || *done)
      return success(succeeded(done));
  if (entry.is({"Const"}) && isPlainTensor(getType(outputs[0])))
    return importConstant(at);
  if (entry.is({"Cast"}) && isPlainTensor(at.input(0).getType()) &&
      isPlainTensor(getType(outputs[0])) &&
      !getAttr(at.node(), "Truncate").b()) {
    auto cast =
        CastOp::create(builder, locate(at), getType(outputs[0]), at.input(0));
    shapes->extend(cast);
    at.use(0).owner = cast;
    at.imported().values = {cast};
    at.imported().isCast =
        isLow(getElementType(cast)) || getElementType(cast).isF32();
  } else if (entry.is({"IdentityN"}) ||
             (!isFlat && entry.is({"Enter", "Switch"}))) {
    // A loop's Switch hands on the state itself.
    bool isState =
        entry.is({"Switch"}) &&
        startsIteration(*at.instance.body, entry.inputs[0].entry) &&
        at.instance.body->entries[entry.inputs[1].entry].is({"LoopCond"});
    for (size_t index = 0; index < outputs.size(); ++index)
      at.imported().values.push_back(
          isState ? at.input(0)
          : index && entry.is({"Switch"})
              ? at.imported().values[0]
              : pass(at, at.use(index), outputs[index], keepsOutputs(at)));
  } else if (!importAlias(at) && !importLowered(at)) {
    importForeign(at, isFlat);
  }
  return success();
}

} // namespace amp::tf
