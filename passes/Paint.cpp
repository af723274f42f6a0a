#include "Rewriting.h"
#include "amp/Analysis/Painting.h"
#include "amp/Dialect/Names.h"

using namespace mlir;
using namespace amp;

static void mark(Operation *op, const TypeGraph &graph,
                 ArrayRef<Choice> choices) {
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
  op->setAttr(kTypeAttr, oneTypeSaysAll ? Attribute(TypeAttr::get(first.type))
                                        : builder.getTypeArrayAttr(types));
  op->setAttr(kListAttr, builder.getStringAttr(toString(first.list)));
  op->setAttr(kReasonAttr, builder.getStringAttr(first.reason));
}

namespace {
struct PaintPass : FunctionPass<PaintPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(PaintPass)
  static constexpr StringLiteral kArgument = "amp-paint";
  static constexpr StringLiteral kDescription =
      "Mark each op with its list, its type and the reason";

  PaintPass(const PolicyOptions &options, PaintLog *log) : log(log) {
    dtype = options.dtype;
    allow = options.allow;
    infer = options.infer;
    clear = options.clear;
    deny = options.deny;
  }
  PaintPass(const PaintPass &other) : FunctionPass(other), log(other.log) {}

  PolicyOptions getOptions() { return {dtype, *allow, *infer, *clear, *deny}; }

  void runOnOperation() override {
    PolicyOptions options = getOptions();
    if (std::optional<std::string> fault = findFault(options)) {
      emitError(getOperation().getLoc()) << *fault;
      return signalPassFailure();
    }
    Policy(options, &getContext()).warnOfUnmatched(getOperation());
    FunctionPass::runOnOperation();
  }

  LogicalResult run(func::FuncOp function) {
    TypeGraph graph(function);
    PolicyOptions options = getOptions();
    auto choices = paint(graph, Policy(options, &getContext()));
    if (failed(choices))
      return failure();
    function.walk([&](Operation *op) { mark(op, graph, *choices); });
    return success();
  }

  PaintLog *log;
  Option<std::string> dtype{*this, "dtype", llvm::cl::desc("f16 or bf16")};
  ListOption<std::string> allow{*this, "allow",
                                llvm::cl::desc("Move to the allow list")};
  ListOption<std::string> infer{*this, "infer",
                                llvm::cl::desc("Move to the infer list")};
  ListOption<std::string> clear{*this, "clear",
                                llvm::cl::desc("Move to the clear list")};
  ListOption<std::string> deny{*this, "deny",
                               llvm::cl::desc("Move to the deny list")};
};
} // namespace

std::unique_ptr<Pass> amp::createPaintPass(const PolicyOptions &options) {
  return createPaintPass(options, nullptr);
}

std::unique_ptr<Pass> amp::createPaintPass(const PolicyOptions &options,
                                           PaintLog *log) {
  return std::make_unique<PaintPass>(options, log);
}
