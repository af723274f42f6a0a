// Shapes of the ops that have no rule here. Their format's inference knows only
// constants and names, so it is probed for how results depend on operands.

#include "Rule.h"
#include "amp/Dialect/Names.h"

#include <thread>

using namespace mlir;
using namespace amp;

/// An op with more sizes than this is not probed.
static constexpr size_t kMostProbes = 32;
/// Most block sizes and group counts divide it.
static constexpr int64_t kProbeSize = 1680;

namespace {
/// The format's inference, for one op.
struct Oracle {
  Operation *op;
  ForeignShapeRule rule;
  SmallVector<ShapeFacts, 0> operands;

  /// A size that the inference only passes on keeps its history.
  SmallVector<ShapeFacts, 1> ask(std::string *problem = nullptr) const;
  /// A copy in which these sizes and elements have the given values.
  Oracle assume(ArrayRef<Dim> sizes, ArrayRef<int64_t> values) const;
};
} // namespace

SmallVector<ShapeFacts, 1> Oracle::ask(std::string *problem) const {
  MLIRContext *context = op->getContext();
  SmallVector<Dim> named;
  SmallVector<ForeignOperand> given;
  for (auto [written, facts] : llvm::zip(op->getOperandTypes(), operands)) {
    Type type = isa<TensorType>(written) && !facts.shape
                    ? UnrankedTensorType::get(getElementType(written))
                    : refineType(written, facts);
    given.push_back({type, toElements(written, facts)});
    auto ranked = dyn_cast<RankedTensorType>(type);
    if (!ranked || ranked.hasStaticShape())
      continue;
    auto names = llvm::map_to_vector(*facts.shape, [&](const Dim &size) {
      auto *same =
          llvm::find_if(named, [&](auto &s) { return s.equals(size); });
      int64_t name = same - named.begin();
      if (same == named.end())
        named.push_back(size);
      return name;
    });
    given.back().type =
        ranked.cloneWithEncoding(DenseI64ArrayAttr::get(context, names));
  }

  std::thread::id thread = std::this_thread::get_id();
  ScopedDiagnosticHandler listener(context, [&](Diagnostic &said) {
    if (problem && std::this_thread::get_id() == thread)
      *problem = said.str();
    return success(std::this_thread::get_id() == thread);
  });
  SmallVector<Type> types = rule(op, given);
  types.resize(op->getNumResults());
  return llvm::map_to_vector<1>(types, [&](Type type) {
    ShapeFacts facts = getFactsOf(type);
    if (!facts.shape)
      return facts;
    if (auto names = dyn_cast_if_present<DenseI64ArrayAttr>(
            cast<RankedTensorType>(type).getEncoding()))
      for (auto [size, name] : llvm::zip(*facts.shape, names.asArrayRef()))
        if (!size.isKnown() && name >= 0 && name < int64_t(named.size()))
          size = named[name];
    return facts;
  });
}

static void forEachSize(MutableArrayRef<ShapeFacts> operands,
                        function_ref<void(Dim &)> visit) {
  for (ShapeFacts &facts : operands) {
    if (facts.shape)
      llvm::for_each(*facts.shape, visit);
    if (facts.contents)
      for (Element &element : *facts.contents)
        visit(element.integer);
  }
}

Oracle Oracle::assume(ArrayRef<Dim> sizes, ArrayRef<int64_t> values) const {
  Oracle copy = *this;
  forEachSize(copy.operands, [&](Dim &size) {
    for (auto [symbolic, value] : llvm::zip(sizes, values))
      if (size.equals(symbolic))
        size = value;
  });
  return copy;
}

/// Unknown where the result has no such axis.
static Dim getSize(ArrayRef<ShapeFacts> results, size_t result, size_t axis) {
  const std::optional<Shape> &shape = results[result].shape;
  return shape && axis < shape->size() ? (*shape)[axis] : Dim();
}

/// Makes each unknown size that `sizes` alone decide a function of them.
static void computeFrom(ShapeRule &rule, const Oracle &oracle,
                        ArrayRef<Dim> sizes) {
  auto probed = oracle.assume(sizes, Index(sizes.size(), kProbeSize)).ask();
  for (auto [result, facts] : llvm::enumerate(rule.results)) {
    for (size_t axis = 0; facts.shape && axis < facts.shape->size(); ++axis) {
      Dim &size = (*facts.shape)[axis];
      if (size.isKnown() || !getSize(probed, result, axis).getConstant())
        continue;
      auto known = std::make_shared<std::map<Index, std::optional<int64_t>>>();
      auto formula = [=, sizes = Shape(sizes), result = result,
                      questions = rule.symbols.questions](
                         ArrayRef<int64_t> values) -> std::optional<int64_t> {
        if (*llvm::min_element(values) < 1)
          return std::nullopt;
        auto [entry, isNew] = known->try_emplace(Index(values));
        *questions += isNew;
        if (isNew)
          entry->second =
              getSize(oracle.assume(sizes, values).ask(), result, axis)
                  .getConstant();
        return entry->second;
      };
      // A symbol of its own tells this formula from any other op's.
      std::string name = rule.symbols.format(rule.symbols.get());
      size = rule.derive(rule.symbols.compute(name, sizes, formula), sizes, "");
      rule.atLeast(size, 0);
    }
  }
}

static bool hasUnknownSize(ArrayRef<ShapeFacts> results) {
  return llvm::any_of(results, [](const ShapeFacts &facts) {
    return facts.shape &&
           !llvm::all_of(*facts.shape, std::mem_fn(&Dim::isKnown));
  });
}

static Shape listSymbolicSizes(Oracle &oracle) {
  Shape symbolic;
  forEachSize(oracle.operands, [&](Dim &size) {
    if (size.isKnown() && !size.getConstant() &&
        llvm::none_of(symbolic, [&](auto &s) { return s.equals(size); }))
      symbolic.push_back(size);
  });
  return symbolic;
}

/// Whether the shapes are to blame for a refusal. Inference functions also
/// refuse the ranks, sizes, parameters and attributes that they are not told.
static bool areShapesAtFault(Oracle &oracle, StringRef refusal) {
  for (auto [index, type, facts] :
       llvm::enumerate(oracle.op->getOperandTypes(), oracle.operands))
    if (!isa<NoneType>(type) &&
        (!facts.shape ||
         (index && facts.shape->size() <= 1 && !toElements(type, facts) &&
          product(*facts.shape).getConstant().value_or(0) <= kMaxContents)))
      return false;
  std::string anyway;
  Oracle{oracle.op, oracle.rule,
         SmallVector<ShapeFacts, 0>(oracle.operands.size())}
      .ask(&anyway);
  if (anyway == refusal)
    return false;
  Shape symbolic = listSymbolicSizes(oracle);
  return llvm::all_of(std::array<int64_t, 2>{1, kProbeSize}, [&](int64_t size) {
    std::string problem;
    oracle.assume(symbolic, Index(symbolic.size(), size)).ask(&problem);
    return !problem.empty();
  });
}

static void computeUnknownSizes(ShapeRule &rule, Oracle &oracle) {
  Shape symbolic = listSymbolicSizes(oracle);
  if (symbolic.size() > kMostProbes)
    return;
  for (const Dim &size : symbolic)
    if (hasUnknownSize(rule.results))
      computeFrom(rule, oracle, size);
  if (symbolic.size() > 1 && hasUnknownSize(rule.results))
    computeFrom(rule, oracle, symbolic);
}

/// Hides each operand's sizes in turn, to see which constant results need them.
static void traceConstantSizes(ShapeRule &rule, Oracle &oracle) {
  std::map<std::pair<size_t, size_t>, Shape> sources;
  size_t probes = 0;
  for (ShapeFacts &operand : oracle.operands) {
    if (!operand.shape || operand.contents)
      continue;
    for (Dim &size : *operand.shape) {
      if (!size.getConstant() || ++probes > kMostProbes)
        continue;
      Dim original = std::exchange(size, rule.symbols.get());
      auto probed = oracle.ask();
      for (auto [result, facts] : llvm::enumerate(rule.results))
        for (size_t axis = 0; facts.shape && axis < facts.shape->size(); ++axis)
          if (!getSize(probed, result, axis).getConstant())
            sources[{result, axis}].push_back(original);
      size = original;
    }
  }
  for (auto &[place, from] : sources) {
    Shape &shape = *rule.results[place.first].shape;
    Dim &size = shape[place.second];
    if (size.step)
      continue;
    std::string how = "from " + rule.join(from, "and");
    // A list with an entry for each axis holds sizes or scales.
    for (const ShapeFacts &operand : llvm::drop_begin(oracle.operands))
      if (operand.contents && operand.contents->size() == shape.size())
        from.push_back((*operand.contents)[place.second].integer);
    size = rule.record(size, {.how = how}, from);
  }
}

void amp::inferForeignShape(ShapeRule &rule) {
  Operation *op = rule.op;
  auto foreign = dyn_cast<ForeignOp>(op);
  if (foreign && foreign.getFormat() == "onnx" &&
      (applyOnnxRule(rule) || rule.hasFailed()))
    return;
  if (foreign && foreign.getFormat() == kTorchFormat)
    applyTorchRule(rule);
  if (rule.hasFailed())
    return;
  Oracle oracle{op};
  if (foreign)
    oracle.rule = cast<AmpDialect>(op->getDialect())
                      ->getForeignShapeRule(foreign.getFormat());
  if (oracle.rule) {
    for (Value operand : op->getOperands())
      oracle.operands.push_back(rule.get(operand));
    std::string problem;
    rule.results = oracle.ask(&problem);
    if (!problem.empty() && areShapesAtFault(oracle, problem))
      return rule.fail("refuses its inputs: {0}", problem);
    computeUnknownSizes(rule, oracle);
    if (rule.keepsHistory())
      traceConstantSizes(rule, oracle);
  }

  rule.scrutiny = ShapeAnalysis::Scrutiny::Format;
  for (auto [type, facts] : llvm::zip(op->getResultTypes(), rule.results)) {
    if (facts.shape || isa<NoneType>(type))
      continue;
    rule.scrutiny = ShapeAnalysis::Scrutiny::None;
    facts = getFactsOf(type);
    if (!facts.shape || facts.shape->empty())
      continue;
    for (Dim &size : *facts.shape)
      size = rule.record(size, {SizeStep::Kind::Annotated});
    // ONNX's annotations keep the batch that the model was exported with.
    const Shape *input =
        op->getNumOperands() ? rule.shape(op->getOperand(0)) : nullptr;
    if (foreign && foreign.getFormat() == "onnx" && input && !input->empty() &&
        !input->front().equals(facts.shape->front()))
      facts.shape->front() = {};
  }
}
