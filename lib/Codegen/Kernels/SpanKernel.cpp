#include "amp/Codegen/SpanKernel.h"

#include "Kernels/Elements.h"
#include "Targets/Targets.h"
#include "amp/Dialect/Constants.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace amp::codegen {
namespace {

/// The static length that the emitters see. It only bounds the index.
constexpr int64_t kLongestSpan = int64_t{1} << 48;
constexpr StringLiteral kSpanSymbol = "span";

/// Builds the op in `block`, whose arguments become its operands.
Operation *buildSpanOp(const SpanOp &span, Block &block) {
  MLIRContext *context = span.name.getIdentifier().getContext();
  ImplicitLocOpBuilder b(UnknownLoc::get(context), context);
  b.setInsertionPointToEnd(&block);
  // A batch norm reads its parameters along axis 1.
  rt::Dims shape = {kLongestSpan};
  if (span.name.getStringRef() == BatchNormOp::getOperationName())
    shape.insert(shape.begin(), 1);
  auto typeOf = [&](rt::DType type) {
    return RankedTensorType::get(shape, toElementType(type, context));
  };

  OperationState state(b.getLoc(), span.name);
  for (std::optional<rt::DType> type : span.operands)
    state.addOperands(block.addArgument(
        type ? Type(typeOf(*type)) : b.getNoneType(), b.getLoc()));
  if (span.exponent) {
    auto fixed = DenseElementsAttr::get(
        RankedTensorType::get({}, b.getF32Type()), *span.exponent);
    state.operands[1] = ConstantOp::create(b, fixed.getType(), fixed);
  }
  state.addAttributes(span.attributes);
  state.addTypes(typeOf(span.result));
  return b.create(state);
}

/// Buffer N is operand N, and the one after them is the result.
void emitSpan(KernelBuilder &b, Operation *op, bool reduces) {
  std::vector<rt::Buffer> buffers;
  Storage storage(buffers);
  auto viewOf = [&](Value value, unsigned buffer) {
    return rt::View{static_cast<rt::BufferId>(buffer),
                    toDType(getElementType(value)), 0, getShape(value),
                    getPackedStrides(Layout::RowMajor, getShape(value))};
  };
  for (BlockArgument operand : op->getBlock()->getArguments())
    if (!isa<NoneType>(operand.getType()))
      storage.bind(operand, viewOf(operand, operand.getArgNumber()));

  Scalar begin{&b, b.getBody().addArgument(b.getI64Type(), b.getLoc())};
  Scalar end{&b, b.getBody().addArgument(b.getI64Type(), b.getLoc())};
  Value result = op->getResult(0);
  auto indexOf = [&](Scalar counter) {
    Index index(getRank(result));
    index.back() = b.variable(kLongestSpan, counter.value);
    return index;
  };
  Elements elements(b, storage, /*exact=*/false);
  elements.rowLength = end;
  if (getKind(op) == OpKind::Row)
    elements.enterRow(
        op, [&](const Scalars &identity, auto read, auto combine) {
          return b.loop(begin, end, 1, identity,
                        [&](Scalar counter, const Scalars &state) {
                          return combine(state, read(indexOf(counter)));
                        });
        });
  auto store = [&](const Index &index) {
    b.store(elements.get(result, index), viewOf(result, op->getNumOperands()),
            index, getElementType(result));
    return Scalars();
  };
  if (reduces)
    store({0});
  else
    b.loop(begin, end, 1, {}, [&](Scalar counter, const Scalars &) {
      return store(indexOf(counter));
    });
}

} // namespace

FailureOr<SpanKernel> SpanKernel::compile(const SpanOp &span) {
  MLIRContext *context = span.name.getIdentifier().getContext();
  loadKernelDialects(context);
  Block block;
  Operation *op = buildSpanOp(span, block);
  SpanKernel kernel;
  kernel.isReduction = getKind(op) == OpKind::Row && !isNormalisation(op);
  KernelBuilder b(context);
  emitSpan(b, op, kernel.isReduction);
  for (const rt::KernelArgument &argument : b.getArguments())
    kernel.parameters.push_back(argument.buffer);

  OwningOpRef<ModuleOp> module = ModuleOp::create(b.getLoc());
  module->push_back(b.takeHostFunction(kSpanSymbol));
  auto code = compileForHost(*module);
  if (failed(code))
    return failure();
  kernel.code = std::move(*code);
  kernel.entry = kernel.code->find(kSpanSymbol.str());
  return kernel;
}

void SpanKernel::run(ArrayRef<const std::byte *> pointers,
                     int64_t length) const {
  SmallVector<void *, 8> arguments;
  for (rt::BufferId parameter : parameters)
    arguments.push_back(const_cast<std::byte *>(pointers[parameter]));
  entry(arguments.data(), nullptr, 0, length);
}

} // namespace amp::codegen
