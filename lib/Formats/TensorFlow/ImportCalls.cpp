// Imports the nodes that run functions: calls, If, Case and While.

#include "Importer.h"

#include "../Importing.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace amp::tf {

static SmallVector<Value> getSources(ArrayRef<Use *> uses) {
  return llvm::map_to_vector(uses, [](const Use *use) { return use->source; });
}

static void bind(ArrayRef<Use *> uses, Operation *op, unsigned first = 0) {
  for (auto [index, use] : llvm::enumerate(uses))
    *use = {use->source, op, first + static_cast<unsigned>(index)};
}

static SmallVector<Use *> getReturns(Instance &instance) {
  return llvm::to_vector(llvm::make_pointer_range(instance.returns));
}

Value Importer::pass(NodeRef at, Use &use, const Site &site, bool isFixed) {
  Type type = getType(site);
  FloatSet own = toFloatSet(getElementType(type));
  if (isFixed && isa<SequenceType>(use.source.getType())) {
    // An op with no type groups holds a list to its type.
    OperationState state(locate(at), ForeignOp::getOperationName(), use.source,
                         use.source.getType());
    state.addAttribute("kind", builder.getStringAttr("Identity"));
    state.addAttribute(kPartAttr, builder.getI64IntegerAttr(compounds++));
    return builder.create(state)->getResult(0);
  }
  if (!own || !isa<TensorType>(use.source.getType()))
    return use.source;
  auto op = IdentityOp::create(builder, locate(at), type, use.source);
  op->setAttr(kSignatureAttr, SignatureAttr::get(context, at.node().op(), 0, 0,
                                                 isFixed ? own : kAnyFloat));
  op->setAttr(kPartAttr, builder.getI64IntegerAttr(compounds++));
  shapes->extend(op);
  bind(&use, op);
  return op;
}

const Function *Importer::findCallee(NodeRef at, StringRef name, size_t inputs,
                                     size_t outputs) {
  const Function *callee = model.functions.lookup(name);
  std::optional<Sites> sites =
      callee ? findSites(callee->signature()) : std::nullopt;
  if (!sites || sites->inputs.size() != inputs ||
      sites->outputs.size() != outputs || at.instance.depth >= kMostCallDepth)
    return nullptr;
  for (const Instance *caller = &at.instance; caller; caller = caller->caller)
    if (caller->body->function == callee)
      return nullptr;
  return callee;
}

FailureOr<Instance *>
Importer::importFunction(NodeRef at, const Function &callee,
                         ArrayRef<Value> arguments, StringRef attribute,
                         std::optional<int> position, bool isOnlyCall) {
  const Body &body = model.getBody(callee);
  if (!body.problem.empty())
    return error(at) << "calls '" << callee.signature().name() << "', but "
                     << body.problem;
  Instance &instance = addInstance(body);
  instance.caller = &at.instance;
  instance.callNode = at.number;
  instance.attribute = attribute;
  instance.position = position;
  instance.depth = at.instance.depth + 1;
  instance.onlyCalls = isOnlyCall;
  if (!isOnlyCall)
    instance.prefix = cast<NameLoc>(locate(at)).getName().str() + "/";
  for (auto [index, argument] : llvm::enumerate(arguments)) {
    instance.entries[body.nodeCount + index] = {.values = {argument},
                                                .exists = true};
    if (const auto &held =
            callee.signature().input_arg(static_cast<int>(index)).handle_data();
        held.size() == 1 && held[0].has_shape())
      handles.try_emplace(argument, &held[0].shape());
  }
  SmallVector<unsigned> roots =
      llvm::map_to_vector(body.returns, [](Port port) { return port.entry; });
  roots.append(body.controlReturns);
  FailureOr<std::vector<unsigned>> order = sort(instance, roots);
  if (failed(order) || failed(importBody(instance, *order, body.returns)))
    return failure();
  for (auto [use, result] :
       llvm::zip(instance.returns, callee.signature().output_arg()))
    learnType(use.source, getType({result.type()}));
  return &instance;
}

/// Others call such a function by its signature: loaders call a model's
/// outermost ones, and TensorFlow swaps in other implementations and gradients.
static bool isPublic(const Function &function, const Library &library) {
  return findAttr(function.attr(), "api_implements") ||
         findAttr(function.attr(), "backward_function_name") ||
         findAttr(function.attr(), "forward_function_name") ||
         llvm::any_of(library.gradient(), [&](const Library::Gradient &entry) {
           return entry.function_name() == function.signature().name();
         });
}

FailureOr<bool> Importer::importCall(NodeRef at) {
  const Sites &sites = *at.entry().sites;
  StringRef attribute = isCall(at.node()) ? "f" : "";
  const Function *callee = findCallee(
      at,
      attribute.empty() ? at.node().op()
                        : getAttr(at.node(), attribute).func().name(),
      sites.inputs.size(), sites.outputs.size());
  if (!callee)
    return false;
  bool isFixed = at.instance.onlyCalls ||
                 isPublic(*callee, model.meta->graph_def().library()) ||
                 keepsOutputs(at);
  SmallVector<Value> arguments;
  for (auto [use, site] : llvm::zip(at.imported().inputs, sites.inputs))
    arguments.push_back(pass(at, use, site, isFixed));
  FailureOr<Instance *> instance = importFunction(
      at, *callee, arguments, attribute, std::nullopt, at.instance.onlyCalls);
  if (failed(instance))
    return failure();
  for (auto [use, site] : llvm::zip((*instance)->returns, sites.outputs))
    at.imported().values.push_back(pass(at, use, site, isFixed));
  return true;
}

void Importer::stampCarrier(NodeRef at, Operation *op) {
  op->setAttr(
      kSignatureAttr,
      SignatureAttr::get(context, at.node().op(), {}, {},
                         keepsOutputs(at) ? getAllowed(at) : kAnyFloat));
}

LogicalResult Importer::checkNesting(NodeRef at) {
  if (nesting >= limits::kTensorFlowNesting)
    return error(at) << "nests control flow over the limit of "
                     << limits::kTensorFlowNesting << " levels";
  return success();
}

FailureOr<Operation *> Importer::buildIf(NodeRef at, Value condition,
                                         Arm whenTrue, Arm whenFalse) {
  if (!isa<TensorType>(condition.getType()))
    return error(at) << "has a condition that is no tensor";
  if (failed(checkNesting(at)))
    return failure();
  llvm::SaveAndRestore inside(nesting, nesting + 1);
  OperationState state(locate(at), IfOp::getOperationName(), condition, {});
  for (Arm arm : {whenTrue, whenFalse}) {
    OpBuilder::InsertionGuard guard(builder);
    builder.createBlock(state.addRegion());
    FailureOr<SmallVector<Use *>> yielded = arm();
    if (failed(yielded))
      return failure();
    bind(*yielded,
         YieldOp::create(builder, state.location, getSources(*yielded)));
    state.types.resize(yielded->size());
    for (auto [type, use] : llvm::zip(state.types, *yielded)) {
      Type given = withoutShape(use->source.getType());
      if (type && toFloatSet(getElementType(type)) &&
          toFloatSet(getElementType(given)))
        type = withElementType(
            type, getWidest(getElementType(type), getElementType(given)));
      else if (!type || isa<amp::OpaqueType>(given))
        type = given;
    }
  }
  Operation *op = builder.create(state);
  stampCarrier(at, op);
  shapes->extend(op);
  return op;
}

/// The body tests the state, and then either steps or leaves it as it is. So
/// the test and the step are each imported once.
FailureOr<Operation *>
Importer::buildLoop(NodeRef at, ArrayRef<Use *> initial, ArrayRef<Site> sites,
                    function_ref<FailureOr<Value>(ValueRange)> test, Arm step) {
  if (failed(checkNesting(at)))
    return failure();
  Location location = locate(at);
  Attribute number = builder.getI64IntegerAttr(compounds++);
  auto starts = DenseElementsAttr::get(
      RankedTensorType::get({}, builder.getI1Type()), true);
  auto always = ConstantOp::create(builder, location, starts.getType(), starts);
  always->setAttr(kPartAttr, number);
  shapes->extend(always);
  OperationState state(
      location, LoopOp::getOperationName(),
      {NoneOp::create(builder, location, builder.getNoneType()), always}, {});
  state.addOperands(getSources(initial));
  for (auto [use, site] : llvm::zip(initial, sites))
    state.addTypes(isa<TensorType>(getType(site)) &&
                           !isa<SequenceType>(use->source.getType())
                       ? getType(site)
                       : use->source.getType());
  {
    OpBuilder::InsertionGuard guard(builder);
    llvm::SaveAndRestore inside(nesting, nesting + 1);
    Block *block = builder.createBlock(state.addRegion());
    block->addArgument(RankedTensorType::get({}, builder.getI64Type()),
                       location);
    block->addArgument(starts.getType(), location);
    SmallVector<Use> unchanged;
    for (auto [type, use] : llvm::zip(state.types, initial)) {
      unchanged.push_back({block->addArgument(type, location)});
      // Lowerings only need ranks and channels, which no loop changes.
      shapes->assume(unchanged.back().source, {shapes->get(use->source).shape});
    }
    FailureOr<Value> goesOn = test(block->getArguments().drop_front(2));
    if (failed(goesOn))
      return failure();
    FailureOr<Operation *> choice = buildIf(at, *goesOn, step, [&] {
      return llvm::to_vector(llvm::make_pointer_range(unchanged));
    });
    if (failed(choice))
      return failure();
    (*choice)->setAttr(kPartAttr, number);
    SmallVector<Value> yielded = {*goesOn};
    llvm::append_range(yielded, (*choice)->getResults());
    YieldOp::create(builder, location, yielded);
  }
  Operation *op = builder.create(state);
  bind(initial, op, 2);
  op->setAttr(kWholeAttr, number);
  stampCarrier(at, op);
  shapes->extend(op);
  return op;
}

FailureOr<bool> Importer::importBranches(NodeRef at) {
  bool isCase = at.entry().is({"Case", "StatelessCase"});
  if (!isCase && !at.entry().is({"If", "StatelessIf"}))
    return false;
  const Sites &sites = *at.entry().sites;
  struct Branch {
    StringRef attribute;
    std::optional<int> position;
    const Function *callee;
  };
  SmallVector<Branch> branches;
  auto add = [&](StringRef attribute, std::optional<int> position,
                 const FunctionRef &named) {
    branches.push_back({attribute, position,
                        findCallee(at, named.name(), sites.inputs.size() - 1,
                                   sites.outputs.size())});
  };
  for (auto [position, named] :
       llvm::enumerate(getAttr(at.node(), "branches").list().func()))
    if (isCase)
      add("branches", position, named);
  for (StringRef attribute : {"then_branch", "else_branch"})
    if (!isCase)
      add(attribute, std::nullopt, getAttr(at.node(), attribute).func());
  if (branches.size() < 2 || branches.size() > kMostCallDepth ||
      llvm::any_of(branches,
                   [](const Branch &branch) { return !branch.callee; }))
    return false;

  SmallVector<Value> arguments;
  for (auto [use, site] :
       llvm::drop_begin(llvm::zip(at.imported().inputs, sites.inputs)))
    arguments.push_back(pass(at, use, site));
  auto importBranch =
      [&](const Branch &branch) -> FailureOr<SmallVector<Use *>> {
    FailureOr<Instance *> instance = importFunction(
        at, *branch.callee, arguments, branch.attribute, branch.position);
    return failed(instance) ? FailureOr<SmallVector<Use *>>()
                            : getReturns(**instance);
  };
  // A Case is a chain of conditionals, whose last branch takes every other
  // index.
  Attribute number = builder.getI64IntegerAttr(compounds++);
  std::deque<Use> inner;
  std::function<FailureOr<Operation *>(size_t)> choose =
      [&](size_t index) -> FailureOr<Operation *> {
    Value condition = at.input(0);
    if (isCase) {
      Lowering n(at.node(), sites, condition, {},
                 ImplicitLocOpBuilder(locate(at), builder), *shapes);
      condition =
          n.compare("equal", condition,
                    n.number(static_cast<double>(index), builder.getI32Type()));
      for (const Lowering::Made &made : n.made) {
        made.op->setAttr(kPartAttr, number);
        shapes->extend(made.op);
      }
    }
    FailureOr<Operation *> op = buildIf(
        at, condition, [&] { return importBranch(branches[index]); },
        [&]() -> FailureOr<SmallVector<Use *>> {
          if (index + 2 == branches.size())
            return importBranch(branches.back());
          FailureOr<Operation *> next = choose(index + 1);
          if (failed(next))
            return failure();
          return llvm::map_to_vector((*next)->getResults(), [&](Value result) {
            return &inner.emplace_back(result);
          });
        });
    if (succeeded(op) && isCase)
      (*op)->setAttr(index ? kPartAttr : kWholeAttr, number);
    return op;
  };
  FailureOr<Operation *> op = choose(0);
  if (failed(op))
    return failure();
  if (!isCase)
    bind(&at.use(0), *op);
  at.imported().values.assign((*op)->result_begin(), (*op)->result_end());
  return true;
}

FailureOr<bool> Importer::importWhile(NodeRef at) {
  const Sites &sites = *at.entry().sites;
  size_t count = sites.inputs.size();
  const Function *test =
      findCallee(at, getAttr(at.node(), "cond").func().name(), count, 1);
  const Function *step =
      findCallee(at, getAttr(at.node(), "body").func().name(), count, count);
  if (!at.entry().is({"While", "StatelessWhile"}) || !test || !step ||
      !model.getBody(*step).problem.empty())
    return false;

  // What the body returns as it came, such as a weight, is no state.
  const Body &body = model.getBody(*step);
  SmallVector<Value> arguments(count);
  SmallVector<size_t> varying;
  for (auto [index, use, site] :
       llvm::enumerate(at.imported().inputs, sites.inputs))
    if (site.type == DT_RESOURCE ||
        body.returns[index].entry == body.nodeCount + index)
      arguments[index] = pass(at, use, site, keepsOutputs(at));
    else
      varying.push_back(index);
  at.imported().values.assign(arguments.begin(), arguments.end());
  FailureOr<Operation *> op = buildLoop(
      at,
      llvm::map_to_vector(varying,
                          [&](size_t index) { return &at.use(index); }),
      llvm::map_to_vector<0>(varying,
                             [&](size_t index) { return sites.inputs[index]; }),
      [&](ValueRange state) -> FailureOr<Value> {
        for (auto [index, value] : llvm::zip(varying, state))
          arguments[index] = value;
        FailureOr<Instance *> instance =
            importFunction(at, *test, arguments, "cond");
        return failed(instance) ? FailureOr<Value>()
                                : (*instance)->returns[0].source;
      },
      [&]() -> FailureOr<SmallVector<Use *>> {
        FailureOr<Instance *> instance =
            importFunction(at, *step, arguments, "body");
        if (failed(instance))
          return failure();
        return llvm::map_to_vector(varying, [&](size_t index) {
          return &(*instance)->returns[index];
        });
      });
  if (failed(op))
    return failure();
  for (auto [index, result] : llvm::zip(varying, (*op)->getResults()))
    at.imported().values[index] = result;
  return true;
}

} // namespace amp::tf
