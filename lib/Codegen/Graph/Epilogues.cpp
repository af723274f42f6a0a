#include "Graph/Epilogues.h"

#include "Graph/OpKinds.h"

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

/// Takes `user`, the only one of the call's result, into the epilogue.
bool absorb(LibraryCall &call, Operation *user) {
  Value result = call.getResult();
  if (user->getNumResults() != 1 ||
      user->getResult(0).getType() != result.getType())
    return false;
  auto gelu = dyn_cast<GeluOp>(user);
  if (isa<ReluOp>(user)) {
    call.activation = rt::Activation::Relu;
  } else if (gelu && gelu.getApproximate() == "tanh" &&
             !isa<ConvOp>(call.getContraction())) {
    call.activation = rt::Activation::GeluTanh;
  } else if (auto add = dyn_cast<AddOp>(user)) {
    Value other = add.getLhs() == result ? add.getRhs() : add.getLhs();
    if (!call.bias && isBias(other, call.getContraction()))
      call.bias = other;
    else if (!call.residual && other.getType() == result.getType())
      call.residual = other;
    else
      return false;
  } else {
    return false;
  }
  call.ops.push_back(user);
  return true;
}

} // namespace

SmallVector<Value> LibraryCall::getOperands() const {
  SmallVector<Value> operands = {getContraction()->getOperand(0),
                                 getContraction()->getOperand(1), bias,
                                 residual};
  llvm::erase(operands, Value());
  return operands;
}

DenseMap<Value, LibraryCall> findLibraryCalls(Block &block, bool exact) {
  DenseMap<Value, LibraryCall> calls;
  DenseSet<Operation *> taken;
  for (Operation &op : llvm::reverse(block)) {
    if (!isLibraryCall(&op))
      continue;
    LibraryCall call = startCall(&op);
    // The libraries promise no epilogues for f64.
    bool fuses = !exact && !getElementType(call.getResult()).isF64();
    while (fuses && call.activation == rt::Activation::None &&
           call.getResult().hasOneUse()) {
      Operation *user = *call.getResult().user_begin();
      if (taken.contains(user) || !absorb(call, user))
        break;
      taken.insert(user);
    }
    calls[call.getResult()] = call;
  }
  return calls;
}

} // namespace amp::codegen
