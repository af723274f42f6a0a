#include "Graph/Epilogues.h"

#include "Graph/OpKinds.h"
#include "amp/Dialect/Constants.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace amp::codegen {
namespace {

bool isBias(Value addend, Operation *contraction) {
  bool conv = isa<ConvOp>(contraction);
  // With a vector on the right, the result's last axis runs down the rows.
  if (!conv && getRank(contraction->getOperand(1)) < 2)
    return false;
  Shape result = getShape(contraction->getResult(0)), shape = getShape(addend);
  size_t fromEnd = conv ? result.size() - 1 : 1;
  int64_t size = result[result.size() - fromEnd];
  return shape.size() >= fromEnd && shape[shape.size() - fromEnd] == size &&
         getCount(shape) == size;
}

LibraryCall startCall(Operation *op) {
  LibraryCall call;
  call.ops.push_back(op);
  if (auto conv = dyn_cast<ConvOp>(op))
    call.bias = conv.getBias();
  auto gemm = dyn_cast<GemmOp>(op);
  if (!gemm || !gemm.getAddend() || gemm.getBeta().isZero())
    return call;
  float beta = gemm.getBeta().convertToFloat();
  if (beta == 1 && isBias(gemm.getAddend(), op)) {
    call.bias = gemm.getAddend();
  } else {
    call.residual = gemm.getAddend();
    call.beta = beta;
  }
  return call;
}

/// The activation that `ops`, all the users of `x`, apply to it. Sorts them.
rt::Activation findActivation(Value x, SmallVector<Operation *> &ops) {
  using enum rt::Activation;
  if (ops.size() == 2) {
    if (isa<MulOp>(ops[0]))
      std::swap(ops[0], ops[1]);
    return isa<SigmoidOp>(ops[0]) && isa<MulOp>(ops[1]) &&
                   getOnlyUser(ops[0]->getResult(0)) == ops[1]
               ? Swish
               : None;
  }
  if (ops.size() != 1 || ops[0]->getNumResults() != 1 ||
      ops[0]->getResult(0).getType() != x.getType())
    return None;
  if (auto gelu = dyn_cast<GeluOp>(ops[0]))
    return gelu.getApproximate() == "tanh" ? GeluTanh : GeluErf;
  if (isa<ReluOp, HardSwishOp>(ops[0]))
    return isa<ReluOp>(ops[0]) ? Relu : HardSwish;
  return isRelu6(ops[0]) && ops[0]->getOperand(0) == x ? Relu6 : None;
}

class EpilogueFinder {
public:
  explicit EpilogueFinder(rt::Target target) : target(target) {}

  void extend(LibraryCall &call) {
    takeSums(call);
    takeWidening(call);
    takeActivation(call);
    taken.insert_range(call.ops);
  }

private:
  void takeSums(LibraryCall &call) const {
    while (auto add = dyn_cast_or_null<AddOp>(getOnlyUser(call.getResult()))) {
      Value result = call.getResult();
      Value other = add.getLhs() == result ? add.getRhs() : add.getLhs();
      if (taken.contains(add) || add.getType() != result.getType())
        return;
      if (!call.bias && isBias(other, call.getContraction()))
        call.bias = other;
      else if (!call.residual && other.getType() == result.getType())
        call.residual = other;
      else
        return;
      call.ops.push_back(add);
    }
  }

  /// A low product can write f32. That doubles what it writes, so it does only
  /// where the cast would otherwise be a kernel, or hide a residual.
  void takeWidening(LibraryCall &call) const {
    Operation *cast = getOnlyUser(call.getResult());
    if (!isWidening(cast) || !getElementType(cast->getResult(0)).isF32() ||
        isa<ConvOp>(call.getContraction()) || call.residual ||
        (call.bias && !getConstant(call.bias)))
      return;
    LibraryCall wide = call;
    wide.ops.push_back(cast);
    takeSums(wide);
    if (wide.residual ||
        llvm::any_of(wide.getResult().getUsers(), [](Operation *user) {
          return isa<func::ReturnOp>(user) || isLibraryCall(user);
        }))
      call = wide;
  }

  void takeActivation(LibraryCall &call) const {
    SmallVector<Operation *> ops(call.getResult().getUsers());
    rt::Activation activation = findActivation(call.getResult(), ops);
    bool isOnCuda = activation == rt::Activation::Relu ||
                    (activation == rt::Activation::GeluTanh &&
                     !isa<ConvOp>(call.getContraction()));
    if (activation == rt::Activation::None ||
        (target.kind == rt::DeviceKind::Cuda && !isOnCuda))
      return;
    call.activation = activation;
    llvm::append_range(call.ops, ops);
  }

  rt::Target target;
  DenseSet<Operation *> taken;
};

} // namespace

SmallVector<Value> LibraryCall::getOperands() const {
  if (isAttention(getContraction()))
    return getContraction()->getOperands();
  SmallVector<Value> operands = {getContraction()->getOperand(0),
                                 getContraction()->getOperand(1), bias,
                                 residual};
  llvm::erase(operands, Value());
  return operands;
}

DenseMap<Value, LibraryCall> findLibraryCalls(Block &block, rt::Target target,
                                              bool exact) {
  DenseMap<Value, LibraryCall> calls;
  EpilogueFinder finder(target);
  for (Operation &op : llvm::reverse(block)) {
    if (!isLibraryCall(&op))
      continue;
    LibraryCall call = startCall(&op);
    // The libraries promise no epilogues for f64.
    if (!exact && !isAttention(&op) &&
        !getElementType(call.getResult()).isF64())
      finder.extend(call);
    calls[call.getResult()] = call;
  }
  return calls;
}

} // namespace amp::codegen
