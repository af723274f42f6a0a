#include "Story.h"

#include "amp/Dialect/Names.h"
#include "amp/Dialect/Ops.h"
#include "llvm/Support/Format.h"

#include <deque>

using namespace mlir;
using namespace amp;
using namespace amp::shape_check;

/// What one note may hold, and one error.
static constexpr size_t kMostClauses = 6, kMostNamed = 4, kMostNotes = 8;

std::string shape_check::listAll(ArrayRef<std::string> items, StringRef last) {
  if (items.size() < 2)
    return llvm::join(items, "");
  return llvm::formatv("{0} {1} {2}", llvm::join(items.drop_back(), ", "), last,
                       items.back());
}

std::string shape_check::describePlace(func::FuncOp function,
                                       const ShapeError &error) {
  return error.output
             ? "the output '" + getOutputName(function, *error.output) + "'"
             : describe(error.op);
}

std::string shape_check::formatElement(const Symbols &symbols,
                                       const Element &element) {
  if (element.real)
    return llvm::formatv("{0}", llvm::format("%.7g", *element.real));
  return symbols.format(element.bits.isKnown() ? element.bits
                                               : element.integer);
}

llvm::SetVector<unsigned> shape_check::getAncestors(const ShapeAnalysis &shapes,
                                                    const Dim &size) {
  llvm::SetVector<unsigned> steps;
  if (size.step)
    steps.insert(size.step);
  for (size_t i = 0; i < steps.size(); ++i)
    steps.insert_range(shapes.getStep(steps[i]).from);
  return steps;
}

std::string shape_check::relateToInput(const ShapeAnalysis &shapes,
                                       const Dim &size, size_t axis,
                                       size_t rank) {
  int64_t part = size.getConstant().value_or(0);
  for (Value argument : shapes.getFunction().getArguments()) {
    const std::optional<Shape> &input = shapes.get(argument).shape;
    if (!input || input->size() != rank || axis >= rank || part < 2)
      continue;
    int64_t whole = (*input)[axis].getConstant().value_or(0);
    if (whole > part && whole % part == 0)
      return llvm::formatv("{0} / {1}", whole, whole / part);
  }
  return {};
}

/// The node's own input that an operand of one of its ops rearranges.
static Value skipParts(Value operand, Operation *reader) {
  for (Operation *op = operand.getDefiningOp();
       isa_and_present<TransposeOp, UnsqueezeOp, ReshapeOp>(op) && isPart(op) &&
       getCompound(op) == getCompound(reader);
       op = operand.getDefiningOp())
    operand = op->getOperand(0);
  return operand;
}

namespace {
class Teller {
public:
  Teller(const ShapeAnalysis &shapes, const ShapeError &error);
  SmallVector<Note> run();

private:
  using Kind = SizeStep::Kind;
  const SizeStep &at(unsigned id) const { return shapes.getStep(id); }
  std::string show(unsigned id) const {
    return formatElement(shapes.getSymbols(), at(id).value);
  }
  bool isUnchanged(const SizeStep &step) const {
    return !step.from.empty() &&
           step.value.integer.equals(at(step.from.front()).value.integer);
  }

  unsigned skipCopies(unsigned id) const;
  void addFaults(unsigned id);
  std::string express(unsigned id, unsigned depth,
                      llvm::SetVector<Operation *> &ops);
  std::string tellArithmetic(unsigned id);
  std::string tellGiven(unsigned id);
  std::string tellStrides(ArrayRef<unsigned> strided) const;
  std::string tellWindows(unsigned id);
  std::string tellDerived(unsigned id);
  std::string tellWeight(unsigned id) const;
  std::string tellStep(unsigned id);
  void tell(ArrayRef<unsigned> steps, Note &note);
  std::string tellCuts(Value list) const;
  std::string tellRank(Value value) const;
  Note describeOperand(Value operand, unsigned index, const ShapeFacts &facts);

  const ShapeAnalysis &shapes;
  const ShapeError &error;
  /// The sizes at fault, as the failing op was given them.
  llvm::SetVector<unsigned> faults;
  /// What both sides of a clash follow from, which cannot be why they differ.
  DenseSet<unsigned> shared;
  DenseSet<unsigned> told, toldUneven;
  std::deque<unsigned> pending;
};
} // namespace

Teller::Teller(const ShapeAnalysis &shapes, const ShapeError &error)
    : shapes(shapes), error(error) {
  for (auto [index, clash] : llvm::enumerate(error.clashes)) {
    const auto &[a, b] = clash;
    // Height and width mostly have one story.
    if (llvm::any_of(ArrayRef(error.clashes).take_front(index), [&](auto &c) {
          return c.first.equals(clash.first) && c.second.equals(clash.second);
        }))
      continue;
    addFaults(a.step);
    addFaults(b.step);
    llvm::SetVector<unsigned> others = getAncestors(shapes, b);
    for (unsigned id : getAncestors(shapes, a))
      if (others.contains(id))
        shared.insert(id);
  }
}

void Teller::addFaults(unsigned id) {
  // How a node works out its sizes inside is not the user's concern.
  bool isInside = isPart(error.op) && at(id).op &&
                  getCompound(at(id).op) == getCompound(error.op);
  if (isInside || (at(id).op == error.op && at(id).kind == Kind::Derived))
    for (unsigned source : at(id).from)
      addFaults(source);
  else if (id)
    faults.insert(id);
}

/// Passes the steps that only hand a size on.
unsigned Teller::skipCopies(unsigned id) const {
  for (;; id = at(id).from.front()) {
    const SizeStep &step = at(id);
    if (!isUnchanged(step))
      return id;
    Kind source = at(step.from.front()).kind;
    bool isCopy = step.kind == Kind::Given && !isa<ResizeOp>(step.op) &&
                  source != Kind::Literal && source != Kind::Arithmetic;
    // These list every axis, though few change the batch or the channels.
    bool isListed = step.kind == Kind::Derived &&
                    isa<ResizeOp, PadOp, TileOp, ForeignOp>(step.op) &&
                    (step.from.size() == 1 || at(step.from[1]).index < 2);
    if (!isCopy && !isListed)
      return id;
  }
}

/// "(37 + 1) / 8". `ops` gets those that bring in a constant.
std::string Teller::express(unsigned id, unsigned depth,
                            llvm::SetVector<Operation *> &ops) {
  static constexpr unsigned kMostDepth = 4;
  const SizeStep &step = at(id);
  if (step.kind != Kind::Arithmetic || depth == kMostDepth ||
      step.from.empty() || step.from.size() > kMostNamed) {
    if (step.kind != Kind::Literal && depth)
      pending.push_back(id);
    return show(id);
  }
  bool isOperator = step.how.size() == 1;
  SmallVector<std::string> operands;
  for (unsigned source : step.from) {
    std::string text = express(source, depth + 1, ops);
    bool isNested = isOperator && at(source).kind == Kind::Arithmetic &&
                    at(source).how.size() == 1 && text != show(source);
    operands.push_back(isNested ? "(" + text + ")" : text);
    if (at(source).kind == Kind::Literal)
      ops.insert(step.op);
  }
  return isOperator ? llvm::join(operands, " " + step.how + " ")
                    : step.how + "(" + llvm::join(operands, ", ") + ")";
}

std::string Teller::tellArithmetic(unsigned id) {
  llvm::SetVector<Operation *> ops;
  std::string text = express(id, 0, ops);
  if (ops.empty())
    ops.insert(at(id).op);
  return text + ", at " +
         listAll(llvm::map_to_vector(ops.getArrayRef().take_back(kMostNamed),
                                     describe));
}

std::string Teller::tellGiven(unsigned id) {
  const SizeStep &step = at(id);
  if (step.from.empty())
    return show(id) + " was set by " + describe(step.op);
  unsigned source = step.from.front();
  std::string how = "size = " + show(source);
  if (at(source).kind == Kind::Arithmetic) {
    how = tellArithmetic(source);
    if (step.op == error.op)
      return show(id) + " is " + how;
    how = "size = " + how;
  } else if (at(source).kind == Kind::Literal) {
    // An attribute becomes a constant with its op's name.
    bool isNamed = getNodeName(at(source).op) != getNodeName(step.op);
    how = "fixed in " + (isNamed ? describe(at(source).op) : "the model");
    if (step.op == error.op)
      return show(id) + " is " + how;
    const auto &result = shapes.get(step.op->getResult(0)).shape;
    if (std::string ratio =
            relateToInput(shapes, step.value.integer, step.index,
                          result ? result->size() : 0);
        !ratio.empty() && isa<ResizeOp>(step.op))
      how = "size = " + ratio + ", " + how;
  } else {
    pending.push_back(source);
  }
  return llvm::formatv("{0} was set by {1} ({2})", show(id), describe(step.op),
                       how);
}

/// "3 strides of 2, the last at Conv 'c'". The first step is the earliest.
std::string Teller::tellStrides(ArrayRef<unsigned> strided) const {
  auto isOwn = [&](unsigned id) { return !shared.contains(id); };
  auto strideOf = [&](unsigned id) { return at(id).stride; };
  auto name = [&](unsigned id) { return describe(at(id).op); };
  if (strided.size() == 1)
    return llvm::formatv("a stride of {0} at {1}", strideOf(strided[0]),
                         name(strided[0]));
  auto strides = llvm::map_to_vector(
      strided, [&](unsigned id) { return std::to_string(strideOf(id)); });
  bool areAlike = llvm::all_equal(strides);
  std::string text =
      areAlike ? llvm::formatv("{0} strides of {1}", strides.size(), strides[0])
               : "strides of " + listAll(strides);
  size_t named =
      std::clamp<size_t>(llvm::count_if(strided, isOwn), 1, kMostClauses);
  return text +
         (named == strided.size() ? ", at "
          : named == 1            ? ", the last at "
                       : ", the last " + std::to_string(named) + " at ") +
         listAll(llvm::map_to_vector(strided.take_back(named), name));
}

/// Tells a run of convolutions and pools in one clause.
std::string Teller::tellWindows(unsigned id) {
  SmallVector<unsigned> strided, uneven, even;
  unsigned base = id;
  for (; at(base).kind == Kind::Window && !at(base).from.empty();
       base = skipCopies(at(base).from.front())) {
    const SizeStep &step = at(base);
    if (step.stride > 1)
      strided.insert(strided.begin(), base);
    if (shared.contains(base))
      continue;
    if (!step.how.empty() && toldUneven.insert(base).second)
      uneven.insert(uneven.begin(), base);
    else if (step.stride == 1)
      even.insert(even.begin(), base);
  }
  if (base == id)
    return show(id) + " was set by " + describe(at(id).op);
  SmallVector<std::string> parts;
  if (!strided.empty())
    parts.push_back("after " + tellStrides(strided));
  // Where the paths part shortly before, one of these may lack its stride.
  if (!even.empty() && even.size() < kMostNamed && !shared.empty())
    parts.push_back("with a stride of 1 at " +
                    listAll(llvm::map_to_vector(even, [&](unsigned each) {
                      return describe(at(each).op);
                    })));
  std::string start = show(base);
  bool isFromInput = at(base).kind == Kind::Input && !parts.empty();
  if (isFromInput)
    start = llvm::formatv("'{0}' ({1})",
                          getInputName(shapes.getFunction(), at(base).operand),
                          start);
  else
    pending.push_front(base);
  SmallVector<std::string> clauses;
  if (!parts.empty())
    clauses.push_back(show(id) +
                      (start == show(id) ? " stays so" : " is " + start) + " " +
                      llvm::join(parts, ", "));
  for (unsigned each : ArrayRef(uneven).take_back(kMostNamed))
    clauses.push_back(describe(at(each).op) + " " + at(each).how);
  return llvm::join(clauses, "; ");
}

std::string Teller::tellDerived(unsigned id) {
  const SizeStep &step = at(id);
  SmallVector<unsigned> sources;
  for (unsigned source : step.from) {
    // `how` has the op's own numbers already.
    if (at(source).kind == Kind::Given && at(source).op == step.op)
      source = at(source).from.empty() ? 0 : at(source).from.front();
    if (source && at(source).kind != Kind::Literal)
      sources.push_back(source);
  }
  // Of many parts, the one that is unlike the others is the likely mistake.
  llvm::StringMap<int> alike;
  for (unsigned source : sources)
    ++alike[show(source)];
  llvm::stable_sort(sources, [&](unsigned a, unsigned b) {
    return alike[show(a)] < alike[show(b)];
  });
  llvm::append_range(pending, sources);
  return show(id) + " was set by " + describe(step.op) +
         (step.how.empty() ? "" : " (" + step.how + ")");
}

std::string Teller::tellWeight(unsigned id) const {
  const SizeStep &step = at(id);
  Value operand = step.op->getOperand(step.operand),
        weight = skipParts(operand, step.op);
  size_t axis = step.index;
  for (auto [index, size] :
       llvm::enumerate(shapes.get(weight).shape.value_or(Shape())))
    if (weight != operand && llvm::is_contained(step.from, size.step))
      axis = index;
  return llvm::formatv("{0} was set by {1} (axis {2} of {3})", show(id),
                       describe(step.op), axis, describeSource(weight));
}

std::string Teller::tellStep(unsigned id) {
  const SizeStep &step = at(id);
  switch (step.kind) {
  case Kind::Input:
    return llvm::formatv("{0} is axis {1} of input '{2}'", show(id), step.index,
                         getInputName(shapes.getFunction(), step.operand));
  case Kind::Stored:
    return show(id) + " is a size of " +
           (step.op ? describe(step.op)
                    : describeSource(
                          shapes.getFunction().getArgument(step.operand)));
  case Kind::Weight:
    return step.op == error.op ? "" : tellWeight(id);
  case Kind::Literal:
    return show(id) + " is fixed in " + describe(step.op);
  case Kind::Arithmetic:
    return show(id) + " is " + tellArithmetic(id);
  case Kind::Given:
    return tellGiven(id);
  case Kind::Window:
    return tellWindows(id);
  case Kind::Spread:
  case Kind::Derived:
    return tellDerived(id);
  case Kind::Annotated:
    return llvm::formatv("{0} is only the model's annotation for {1}", show(id),
                         describe(step.op));
  }
  llvm_unreachable("every step is told");
}

void Teller::tell(ArrayRef<unsigned> steps, Note &note) {
  pending.assign(steps.begin(), steps.end());
  SmallVector<std::string> clauses;
  while (!pending.empty() && clauses.size() < kMostClauses) {
    unsigned id = skipCopies(pending.front());
    pending.pop_front();
    if (!told.insert(id).second)
      continue;
    std::string clause = tellStep(id);
    if (clause.empty() || llvm::is_contained(clauses, clause))
      continue;
    if (clauses.empty() && at(id).op && at(id).op != error.op)
      note.location = at(id).op->getLoc();
    clauses.push_back(std::move(clause));
  }
  for (const std::string &clause : clauses)
    note.text += (note.text.empty() ? "" : "; ") + clause;
}

/// The slices that decide how long a list of sizes is.
std::string Teller::tellCuts(Value list) const {
  const ShapeFacts &facts = shapes.get(list);
  if (!facts.contents || facts.shape->size() != 1)
    return {};
  SmallVector<std::string> cuts;
  for (unsigned id : getAncestors(shapes, facts.shape->front()))
    if (at(id).kind == Kind::Derived && isa<SliceOp>(at(id).op) &&
        cuts.size() < kMostNamed)
      cuts.push_back(describe(at(id).op) + " (" + at(id).how + ")");
  return cuts.empty() ? "" : "; the list is cut by " + listAll(cuts);
}

/// Finds the op that last changed a value's rank.
std::string Teller::tellRank(Value value) const {
  auto getRank = [&](Value each) {
    const std::optional<Shape> &shape = shapes.get(each).shape;
    return shape ? static_cast<int64_t>(shape->size()) : -1;
  };
  int64_t rank = getRank(value);
  Operation *op = value.getDefiningOp();
  while (op && !isa<ReshapeOp>(op)) {
    auto same = llvm::find_if(
        op->getOperands(), [&](Value each) { return getRank(each) == rank; });
    if (same == op->getOperands().end())
      break;
    op = (*same).getDefiningOp();
  }
  if (!op || rank < 0 || isa<ConstantOp>(op))
    return {};
  std::string cuts = isa<ReshapeOp>(op) ? tellCuts(op->getOperand(1)) : "";
  if (op == value.getDefiningOp() && cuts.empty())
    return {};
  return llvm::formatv("; its rank of {0} was set by {1}{2}", rank,
                       describe(op), cuts);
}

Note Teller::describeOperand(Value operand, unsigned index,
                             const ShapeFacts &facts) {
  const Symbols &symbols = shapes.getSymbols();
  std::string what = facts.shape ? "is " + symbols.format(*facts.shape)
                                 : "ends in " + symbols.format(facts.tail);
  if (facts.contents && !facts.contents->empty() &&
      (at(facts.contents->front().integer.step).kind == Kind::Given ||
       (index && isa<GatherOp, SqueezeOp, UnsqueezeOp>(error.op))))
    what = "holds " +
           llvm::join(llvm::map_to_vector(
                          *facts.contents,
                          [&](auto &e) { return formatElement(symbols, e); }),
                      ", ");
  return {operand.getLoc(), llvm::formatv("input {0} {1}, from {2}", index,
                                          what, describeSource(operand))};
}

SmallVector<Note> Teller::run() {
  SmallVector<Note> notes;
  llvm::SetVector<unsigned> untold = faults;
  for (auto [index, facts] : llvm::enumerate(error.operands)) {
    Shape sizes(facts.shape ? ArrayRef<Dim>(*facts.shape) : facts.tail);
    if (facts.contents)
      for (const Element &element : *facts.contents)
        sizes.push_back(element.integer);
    sizes.push_back(facts.limit);
    if (isPart(error.op) && isInner(error.op->getOperand(index)))
      continue;
    SmallVector<unsigned> own;
    for (const Dim &size : sizes)
      if (untold.remove(size.step))
        own.push_back(size.step);
    bool matters = !own.empty() || faults.empty() || error.operands.size() <= 2;
    if (!matters || (!facts.shape && facts.tail.empty()) ||
        notes.size() == kMostNotes)
      continue;
    Value operand = skipParts(error.op->getOperand(index), error.op);
    notes.push_back(describeOperand(operand, index,
                                    operand == error.op->getOperand(index) ||
                                            !shapes.get(operand).shape
                                        ? facts
                                        : shapes.get(operand)));
    // An input has no history.
    if (operand.getDefiningOp() ||
        operand.getParentBlock() != &shapes.getFunction().front())
      tell(own, notes.back());
    notes.back().text += error.clashes.empty() && !facts.contents
                             ? tellRank(operand)
                             : tellCuts(operand);
  }
  Note rest;
  tell(untold.getArrayRef(), rest);
  if (!rest.text.empty())
    notes.push_back(rest);
  if (!error.circumstance.empty())
    notes.push_back({error.op->getParentOp()->getLoc(), error.circumstance});
  return notes;
}

SmallVector<Note> shape_check::tellCauses(const ShapeAnalysis &shapes,
                                          const ShapeError &error) {
  return Teller(shapes, error).run();
}
