#include "Execute/Interpreter.h"

#include "Execute/Frame.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Names.h"
#include "amp/Runtime/Backend.h"
#include "amp/Runtime/Threads.h"

using namespace mlir;

namespace amp::exec {
namespace {

using Tensors = std::vector<TensorRef>;

InFlightDiagnostic emitCannotRun(Operation *op) {
  return emitError(op->getLoc()) << "cannot run " << describe(op) << ": ";
}

/// What `value` holds, given `tensor` or else `fallback`.
FailureOr<Datum> bindValue(Value value, const TensorRef &tensor,
                           ElementsAttr fallback) {
  if (!tensor && fallback)
    return Datum(Array(fallback));
  // An optional that is not given is empty.
  if (!tensor && isa<NoneType, amp::OpaqueType>(value.getType()))
    return Datum();
  auto error = [&] {
    return emitError(value.getLoc())
           << "cannot run with " << describeSource(value) << ": ";
  };
  Type element = getElementType(value);
  if (!isa<TensorType>(value.getType()) || !isPlainElement(element))
    return error() << "it is " << value.getType()
                   << ", not a tensor of numbers";
  if (!tensor)
    return error() << "it is not given";
  if (tensor->type != codegen::toDType(element))
    return error() << "it must be " << element << ", but is "
                   << StringRef(rt::toString(tensor->type));
  return Datum(Array(tensor));
}

Tensors toTensors(ArrayRef<Datum> data) {
  Tensors tensors;
  for (const Datum &datum : data)
    tensors.push_back(datum.tensor ? toTensor(*datum.tensor) : nullptr);
  return tensors;
}

/// `culprit` is read once `body` has failed.
FailureOr<Tensors> attempt(Operation *const &culprit, int threads,
                           function_ref<Data()> body) {
  rt::cpu::TeamSize team(threads);
  try {
    return toTensors(body());
  } catch (const std::bad_alloc &) {
    return emitCannotRun(culprit) << "out of host memory";
  } catch (const std::exception &problem) {
    return emitCannotRun(culprit) << StringRef(problem.what());
  }
}

class CpuInterpreter final : public Interpreter {
public:
  CpuInterpreter(MLIRContext &context, int threads)
      : evaluator(context), threads(threads) {}

  LogicalResult checkRunnable(func::FuncOp function) override {
    if (!function.getBody().hasOneBlock())
      return function.emitError("cannot run a function that is not one block");
    bool runnable = true;
    function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (op->hasTrait<OpTrait::IsTerminator>())
        return WalkResult::skip();
      std::optional<std::string> obstacle = Evaluator::findObstacle(op);
      if (!obstacle)
        return WalkResult::advance();
      emitCannotRun(op) << *obstacle;
      runnable = false;
      return WalkResult::skip();
    });
    return success(runnable);
  }

  FailureOr<Tensors> run(func::FuncOp function, ArrayRef<TensorRef> inputs,
                         Observer observer, Editor editor) override {
    forgetIdleWeights();
    auto watch = [&](Operation *op, ArrayRef<Datum> operands, Data &results) {
      Tensors shown = showOperands(op, operands), produced = toTensors(results);
      if (editor)
        editor(op, shown, produced);
      // Later ops take the packed copies, which then need no second one.
      for (auto [result, tensor] : llvm::zip(results, produced))
        if (tensor)
          result = Array(tensor);
      if (observer)
        observer(op, shown, produced);
    };
    Frame frame(evaluator,
                observer || editor ? Frame::Watcher(watch) : nullptr);
    return runFunction(frame, function, inputs, threads);
  }

  FailureOr<Tensors> evaluate(Operation *op,
                              ArrayRef<TensorRef> operands) override {
    Data data;
    for (auto [i, value] : llvm::enumerate(op->getOperands())) {
      FailureOr<Datum> datum =
          bindValue(value, i < operands.size() ? operands[i] : nullptr,
                    getConstant(value));
      if (failed(datum))
        return failure();
      data.push_back(std::move(*datum));
    }
    return attempt(op, threads, [&] {
      Data results = evaluator.evaluate(op, data);
      results.resize(op->getNumResults());
      return results;
    });
  }

  size_t getKernelCount() const override { return evaluator.getKernelCount(); }

private:
  /// Ops read weights where they lie. An observer needs tensors, so each weight
  /// is copied for it once.
  Tensors showOperands(Operation *op, ArrayRef<Datum> operands) {
    Tensors tensors;
    for (auto [value, datum] : llvm::zip(op->getOperands(), operands)) {
      ElementsAttr elements = getConstant(value);
      if (!elements) {
        tensors.push_back(datum.tensor ? toTensor(*datum.tensor) : nullptr);
        continue;
      }
      Weight &weight = weights[elements];
      if (!weight.tensor)
        weight.tensor = toTensor(datum.getTensor());
      weight.lastRun = runs;
      tensors.push_back(weight.tensor);
    }
    return tensors;
  }

  /// Two functions may take turns, but a search leaves many behind.
  void forgetIdleWeights() {
    ++runs;
    for (auto &[elements, weight] : weights)
      if (weight.lastRun + 2 < runs)
        weight.tensor = nullptr;
  }

  struct Weight {
    TensorRef tensor;
    int64_t lastRun = 0;
  };
  Evaluator evaluator;
  int threads;
  DenseMap<Attribute, Weight> weights;
  int64_t runs = 0;
};

} // namespace

FailureOr<Tensors> runFunction(Frame &frame, func::FuncOp function,
                               ArrayRef<TensorRef> inputs, int threads) {
  if (!function.getBody().hasOneBlock())
    return function.emitError("cannot run a function that is not one block");
  Data arguments;
  for (unsigned i = 0; i < function.getNumArguments(); ++i) {
    FailureOr<Datum> datum = bindValue(
        function.getArgument(i), i < inputs.size() ? inputs[i] : nullptr,
        function.getArgAttrOfType<ElementsAttr>(i, kDefaultAttr));
    if (failed(datum))
      return failure();
    arguments.push_back(std::move(*datum));
  }
  frame.current = &function.front().back();
  return attempt(frame.current, threads,
                 [&] { return frame.run(function.front(), arguments); });
}

} // namespace amp::exec

FailureOr<std::unique_ptr<amp::Interpreter>>
amp::Interpreter::create(MLIRContext &context, int threads) {
  // The back end knows how many threads are too many.
  if (rt::Status status = rt::createCpuBackend(threads).status(); !status.ok())
    return emitError(UnknownLoc::get(&context), status.message());
  return {std::make_unique<exec::CpuInterpreter>(
      context, threads ? threads : rt::cpu::currentTeamSize())};
}
