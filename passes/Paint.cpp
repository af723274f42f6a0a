#include "Rewriting.h"
#include "amp/Analysis/Painting.h"
#include "amp/Dialect/Likeness.h"
#include "amp/Dialect/Names.h"
#include "amp/Passes/BriefPipeline.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace amp;

static void mark(Operation *op, const TypeGraph &graph,
                 ArrayRef<Choice> choices, bool isBrief) {
  ArrayRef<SlotId> slots = graph.getSlotsOf(op);
  if (slots.empty())
    return;
  const Choice &first = choices[slots.front()];
  bool oneTypeSaysAll = llvm::all_of(slots, [&](SlotId id) {
    const Slot &slot = graph.getSlots()[id];
    return choices[id].type == (slot.painted ? first.type : slot.type);
  });
  Builder builder(op);
  auto types =
      llvm::map_to_vector(slots, [&](SlotId id) { return choices[id].type; });
  NamedAttrList attributes(op->getAttrDictionary());
  attributes.set(kTypeAttr, oneTypeSaysAll
                                ? Attribute(TypeAttr::get(first.type))
                                : builder.getTypeArrayAttr(types));
  attributes.set(kListAttr, builder.getStringAttr(toString(first.list)));
  if (!isBrief || !isLow(first.type) ||
      !graph.getSlots()[slots.front()].painted)
    attributes.set(kReasonAttr, builder.getStringAttr(first.reason));
  op->setAttrs(attributes.getDictionary(op->getContext()));
}

static void record(Operation *op, const TypeGraph &graph,
                   ArrayRef<Choice> choices, PaintLog &log) {
  ArrayRef<SlotId> slots = graph.getSlotsOf(op);
  if (slots.empty())
    return;
  const Choice &first = choices[slots.front()];
  log.ops[op] = {first.ground, first.cause, first.hazard, first.bounds};
}

/// A guard blames the op that it protects, which may in turn blame the guard.
static void breakCycles(func::FuncOp function, PaintLog &log) {
  DenseMap<Operation *, Operation *> reachedFrom;
  function.walk([&](Operation *start) {
    for (auto step = log.ops.find(start);
         step != log.ops.end() &&
         reachedFrom.try_emplace(step->first, start).second;) {
      Operation *&cause = step->second.cause;
      if (reachedFrom.lookup(cause) == start)
        cause = nullptr;
      step = log.ops.find(cause);
    }
  });
}

/// Says why another dialect's ops are left alone, where no op's reason can.
static void warnOfUnreached(ModuleOp module) {
  auto isBuffer = [](Type type) {
    return isa<BaseMemRefType>(type) && isMixable(getElementTypeOrSelf(type));
  };
  Operation *outside = nullptr, *onBuffers = nullptr;
  bool hasTensors = false;
  SmallVector<func::FuncOp> functions = getFunctions(module);
  DenseSet<Operation *> reached(functions.begin(), functions.end());
  module.walk([&](Operation *op) {
    if (!getDescriber(op))
      return;
    if (reached.contains(op->getParentOfType<func::FuncOp>())) {
      hasTensors |= isDescribed(op);
      if (!onBuffers && llvm::any_of(op->getOperandTypes(), isBuffer))
        onBuffers = op;
    } else if (!outside && isLike<ConvOp, GemmOp, MatmulOp>(op)) {
      outside = op;
    }
  });
  if (outside)
    (emitWarning(outside->getLoc())
     << outside->getName()
     << " keeps its types, since it is not in a func.func of a module")
            .attachNote()
        << "help: convert before the functions are rewritten";
  if (onBuffers && !hasTensors)
    (emitWarning(onBuffers->getLoc())
     << onBuffers->getName() << " keeps its types, since it works on buffers")
            .attachNote()
        << "help: convert before bufferization";
}

namespace {
struct PaintPass : FunctionPass<PaintPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(PaintPass)
  static constexpr StringLiteral kArgument = "amp-paint";
  static constexpr StringLiteral kDescription =
      "Mark each op with its list, its type and the reason";

  PaintPass(const PolicyOptions &options, PaintLog *log)
      : given(options), log(log) {
    dtype = options.dtype;
    allow = options.allow;
    infer = options.infer;
    clear = options.clear;
    deny = options.deny;
    unlist = options.unlist;
    listsOnly = options.listsOnly;
    sm = options.sm;
  }
  PaintPass(const PaintPass &other)
      : FunctionPass(other), given(other.given), log(other.log),
        isBrief(other.isBrief) {}

  PolicyOptions getOptions() {
    PolicyOptions options = given;
    options.dtype = dtype;
    options.allow = *allow;
    options.infer = *infer;
    options.clear = *clear;
    options.deny = *deny;
    options.unlist = *unlist;
    return options;
  }

  void runOnOperation() override {
    PolicyOptions options = getOptions();
    if (std::optional<std::string> fault = findFault(options)) {
      emitError(getOperation().getLoc()) << *fault;
      return signalPassFailure();
    }
    Policy(options, &getContext()).warnOfUnmatched(getOperation());
    warnOfUnreached(getOperation());
    estimate = {.sm = sm};
    FunctionPass::runOnOperation();
    if (log && !estimate.gpu.empty())
      log->estimate = estimate;
  }

  LogicalResult run(func::FuncOp function) {
    KeptAnalyses &kept = keep(function);
    const TypeGraph &graph = kept.getGraph();
    PolicyOptions options = getOptions();
    auto choices =
        paint(graph, Policy(options, &getContext()),
              {listsOnly, sm ? &estimate : nullptr, &kept.getShapes()});
    if (failed(choices))
      return failure();
    function.walk([&](Operation *op) { mark(op, graph, *choices, isBrief); });
    if (log) {
      log->ops.reserve(log->ops.size() + choices->size());
      function.walk([&](Operation *op) { record(op, graph, *choices, *log); });
      breakCycles(function, *log);
    }
    return success();
  }

  PolicyOptions given;
  PaintLog *log;
  bool isBrief = false;
  Estimate estimate;
  Option<std::string> dtype{*this, "dtype", llvm::cl::desc("f16 or bf16")};
  ListOption<std::string> allow{*this, "allow",
                                llvm::cl::desc("Move to the allow list")};
  ListOption<std::string> infer{*this, "infer",
                                llvm::cl::desc("Move to the infer list")};
  ListOption<std::string> clear{*this, "clear",
                                llvm::cl::desc("Move to the clear list")};
  ListOption<std::string> deny{*this, "deny",
                               llvm::cl::desc("Move to the deny list")};
  ListOption<std::string> unlist{*this, "unlist",
                                 llvm::cl::desc("Take off every list")};
  Option<bool> listsOnly{*this, "lists-only",
                         llvm::cl::desc("No guards, and no cost model")};
  Option<int> sm{*this, "sm",
                 llvm::cl::desc("The compute capability to cost for")};
};
} // namespace

std::unique_ptr<Pass> amp::createPaintPass(const PolicyOptions &options) {
  return createPaintPass(options, nullptr);
}

std::unique_ptr<Pass> amp::createPaintPass(const PolicyOptions &options,
                                           PaintLog *log) {
  return std::make_unique<PaintPass>(options, log);
}

std::unique_ptr<Pass> amp::createBriefPaintPass(const PolicyOptions &options,
                                                PaintLog *log) {
  auto pass = std::make_unique<PaintPass>(options, log);
  pass->isBrief = true;
  return pass;
}
