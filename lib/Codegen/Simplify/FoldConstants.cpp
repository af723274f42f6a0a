// Constants are folded by running a plan of the ops that compute them, so that
// no op's arithmetic is written twice.
#include "Simplify/Simplify.h"
#include "Steps/PlanBuilder.h"
#include "amp/Dialect/Constants.h"
#include "amp/Runtime/Backend.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace amp::codegen {
namespace {

/// For each value that needs no input: the most elements of any constant that
/// it comes from.
using Known = DenseMap<Value, int64_t>;

Known findKnown(Block &block) {
  Known known;
  for (Operation &op : block.without_terminator()) {
    if (!llvm::all_of(op.getOperands(),
                      [&](Value operand) { return known.contains(operand); }))
      continue;
    int64_t largest =
        isa<ConstantOp>(op) ? getCount(getShape(op.getResult(0))) : 0;
    for (Value operand : op.getOperands())
      largest = std::max(largest, known.lookup(operand));
    for (Value result : op.getResults())
      known[result] = largest;
  }
  return known;
}

/// Whether a large value is better computed once than each time it is needed.
bool isWorthStoring(Value value, Operation *user, const Known &known) {
  constexpr int64_t kLargestNewConstant = int64_t{1} << 22;
  Operation *op = value.getDefiningOp();
  if (getCount(getShape(value)) >
      std::max(kLargestNewConstant, known.lookup(value)))
    return false;
  // A product reads a transposed weight through strides.
  if (isa<MatmulOp, GemmOp>(user) && isa<TransposeOp>(op) &&
      getConstant(op->getOperand(0)))
    return false;
  if (isLibraryCall(user))
    return !isa<ExpandOp>(op);
  return !isa<GatherOp>(user) && !isWidening(op) &&
         getKind(op) != OpKind::View && getKind(op) != OpKind::Generator;
}

SetVector<Value> chooseFolds(Block &block, const Known &known) {
  SetVector<Value> folds;
  // A value, and the op that needs it at run time.
  SetVector<std::pair<Value, Operation *>> wanted;
  auto want = [&](Operation *op, Operation *user) {
    for (Value operand : op == block.getTerminator()
                             ? SmallVector<Value>(op->getOperands())
                             : getDataOperands(op))
      if (known.contains(operand) && !getConstant(operand) && !isEmpty(operand))
        wanted.insert({operand, user});
  };
  for (Operation &op : block)
    if (op.getNumResults() == 0 || !known.contains(op.getResult(0)))
      want(&op, &op);
  for (size_t i = 0; i < wanted.size(); ++i) {
    auto [value, user] = wanted[i];
    if (getCount(getShape(value)) <= kSmallConstant ||
        isWorthStoring(value, user, known))
      folds.insert(value);
    else
      want(value.getDefiningOp(), user);
  }
  return folds;
}

/// A function without inputs that returns the values.
OwningOpRef<func::FuncOp> outline(Block &block, ArrayRef<Value> values) {
  DenseSet<Operation *> needed;
  for (Value value : values)
    needed.insert(value.getDefiningOp());
  for (Operation &op : llvm::reverse(block))
    if (needed.contains(&op))
      for (Value operand : op.getOperands())
        needed.insert(operand.getDefiningOp());

  Location location = block.getParentOp()->getLoc();
  OpBuilder b(location.getContext());
  OwningOpRef<func::FuncOp> function = func::FuncOp::create(
      location, "constants",
      b.getFunctionType({}, ValueRange(values).getTypes()));
  b.setInsertionPointToEnd(function->addEntryBlock());
  IRMapping copies;
  for (Operation &op : block)
    if (needed.contains(&op))
      b.clone(op, copies);
  func::ReturnOp::create(b, location,
                         llvm::map_to_vector(values, [&](Value value) {
                           return copies.lookup(value);
                         }));
  return function;
}

rt::Expected<std::vector<rt::Tensor>> runOnce(rt::Plan plan) {
  auto backend = rt::createCpuBackend(/*threads=*/1);
  if (!backend.ok())
    return backend.status();
  auto executable =
      (*backend)->load(std::make_shared<rt::Plan>(std::move(plan)));
  if (!executable.ok())
    return executable.status();
  return (*executable)->run({});
}

} // namespace

LogicalResult foldConstants(Block &block) {
  SetVector<Value> folds = chooseFolds(block, findKnown(block));
  if (folds.empty())
    return success();
  OwningOpRef<func::FuncOp> function = outline(block, folds.getArrayRef());
  FailureOr<rt::Plan> plan = compileAsWritten(*function, {});
  if (failed(plan))
    return failure();
  rt::Expected<std::vector<rt::Tensor>> results = runOnce(std::move(*plan));
  if (!results.ok())
    return emitError(function->getLoc(),
                     "cannot compute the model's constants: ")
           << results.status().message();
  for (auto [value, result] : llvm::zip(folds.takeVector(), *results))
    value.replaceAllUsesWith(Editor(value.getDefiningOp())
                                 .constant(getShape(value),
                                           getElementType(value),
                                           std::move(result.data)));
  return success();
}

} // namespace amp::codegen
