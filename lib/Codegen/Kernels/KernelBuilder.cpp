#include "Kernels/KernelBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <numeric>

using namespace mlir;

namespace amp::codegen {

static SmallVector<Value> getValues(const Scalars &scalars) {
  return llvm::map_to_vector(scalars, [](Scalar each) { return each.value; });
}

static Scalars withValues(Scalars scalars, ValueRange values) {
  for (auto [scalar, value] : llvm::zip(scalars, values))
    scalar.value = value;
  return scalars;
}

KernelBuilder::KernelBuilder(MLIRContext *context)
    : ImplicitLocOpBuilder(UnknownLoc::get(context), context), scopes(1) {
  setInsertionPointToEnd(&body.emplaceBlock());
}

Operation *KernelBuilder::takeHostFunction(StringRef name) {
  LLVM::ReturnOp::create(*this, ValueRange());
  clearInsertionPoint();
  SmallVector<Type> parameters(body.getArgumentTypes());
  auto function = LLVM::LLVMFuncOp::create(
      *this, name,
      LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(getContext()),
                                  parameters));
  function.getBody().takeBody(body);
  return function;
}

Scalar KernelBuilder::emit(const Expr &expr) {
  if (!watched.isConstant())
    for (auto [atom, coefficient] : expr.terms)
      if (int64_t found = findPeriod(atom); found > 1)
        period = std::gcd(period, found);
  return emitSum(expr);
}

/// 1 for the watched counter, what an atom divides it by, or else 0.
int64_t KernelBuilder::findPeriod(unsigned number) const {
  const Atom &atom = getAtom(number);
  if (atom.kind == Atom::Kind::Variable)
    return watched.terms.contains(number) ? 1 : 0;
  int64_t found = 0;
  for (auto [inner, coefficient] : atom.operand.terms) {
    int64_t innerPeriod = findPeriod(inner);
    bool dividesFurther = atom.kind != Atom::Kind::Clamp &&
                          getAtom(inner).kind != Atom::Kind::Remainder;
    if (dividesFurther)
      innerPeriod *= atom.parameter / std::gcd(atom.parameter, coefficient);
    found = std::gcd(found, innerPeriod);
  }
  return found;
}

Scalar KernelBuilder::emitSum(const Expr &expr) {
  auto number = [&](int64_t n) { return makeInteger(*this, getI64Type(), n); };
  std::optional<Scalar> sum;
  for (auto [atom, coefficient] : expr.terms) {
    Scalar term = emitAtom(atom);
    if (coefficient != 1)
      term = term * number(coefficient);
    sum = sum ? *sum + term : term;
  }
  if (!sum)
    return number(expr.constant);
  return expr.constant == 0 ? *sum : *sum + number(expr.constant);
}

Scalar KernelBuilder::emitAtom(unsigned number) {
  const Atom &atom = getAtom(number);
  if (atom.kind == Atom::Kind::Variable)
    return {this, atom.value};
  for (const Scope &scope : scopes)
    if (Value known = scope.atoms.lookup(number))
      return {this, known};

  Scalar result = emitSum(atom.operand);
  if (atom.kind == Atom::Kind::Clamp) {
    result = minimum(maximum(result, emitSum(0)), emitSum(atom.parameter));
  } else {
    // GPUs divide 32 bits several times faster than 64.
    bool narrow = getRange(atom.operand).max <= UINT32_MAX;
    Type type = getIntegerType(narrow ? 32 : 64, /*isSigned=*/false);
    Scalar dividend = convert(result, type);
    Scalar divisor = makeInteger(*this, type, atom.parameter);
    result = convert(atom.kind == Atom::Kind::Quotient
                         ? dividend.apply<arith::DivUIOp>(divisor)
                         : dividend.apply<arith::RemUIOp>(divisor),
                     getI64Type());
  }
  scopes.back().atoms[number] = result.value;
  return result;
}

Scalar KernelBuilder::isWithin(const Expr &expr, int64_t extent) {
  auto [min, max] = getRange(expr);
  bool always = min >= 0 && max < extent;
  if (always || max < 0 || min >= extent)
    return makeInteger(*this, getI1Type(), always);
  // Read as unsigned, a negative number is larger than any extent.
  Scalar position = emit(expr);
  position.isUnsigned = true;
  return less(position, emit(extent));
}

std::pair<Value, unsigned> KernelBuilder::emitAddress(const rt::View &view,
                                                      const Index &index,
                                                      Type element,
                                                      bool writes) {
  int64_t width = rt::byteWidth(view.type), start = view.offset * width;
  auto pointerType = LLVM::LLVMPointerType::get(getContext());
  auto argument = llvm::find_if(arguments, [&](const rt::KernelArgument &each) {
    return each.buffer == view.buffer && each.byteOffset == start;
  });
  if (argument == arguments.end()) {
    argument =
        arguments.insert(argument, {view.buffer, start, 0,
                                    std::gcd(start, kVectorBytes), writes});
    pointers.push_back(body.addArgument(pointerType, getLoc()));
  }
  argument->byteSize = std::max(argument->byteSize, getSpan(view) * width);

  // A constant part of its own shows LLVM which accesses are neighbours.
  Expr offset = linearize(index, view.strides);
  Value address = pointers[argument - arguments.begin()];
  // It merges a load from the bare pointer only with those that are in bounds.
  auto flags = offset.isConstant() ? LLVM::GEPNoWrapFlags::inbounds
                                   : LLVM::GEPNoWrapFlags::none;
  for (const Expr &part : {offset - offset.constant, Expr(offset.constant)})
    if (part != Expr(0))
      address =
          LLVM::GEPOp::create(*this, pointerType, getMemoryType(element),
                              address, ValueRange(emit(part).value), flags);
  return {address, std::gcd(argument->alignment, offset.getDivisor() * width)};
}

Scalar KernelBuilder::load(const rt::View &view, const Index &index,
                           Type element) {
  if (getSpan(view) > mainLoadSpan)
    mainLoads.clear();
  mainLoadSpan = std::max(mainLoadSpan, getSpan(view));
  if (getSpan(view) == mainLoadSpan)
    mainLoads.push_back(linearize(index, view.strides));
  auto [address, alignment] = emitAddress(view, index, element, false);
  return decode(
      *this,
      LLVM::LoadOp::create(*this, getMemoryType(element), address, alignment),
      element);
}

void KernelBuilder::store(Scalar scalar, const rt::View &view,
                          const Index &index, Type element) {
  auto [address, alignment] = emitAddress(view, index, element, true);
  LLVM::StoreOp::create(*this, encode(scalar, element), address, alignment);
}

void KernelBuilder::inBlock(Block *block, function_ref<Scalars()> emitBody) {
  InsertionGuard guard(*this);
  block->clear();
  setInsertionPointToEnd(block);
  scopes.emplace_back();
  scf::YieldOp::create(*this, getValues(emitBody()));
  scopes.pop_back();
}

Scalars KernelBuilder::loop(Scalar begin, Scalar end, int64_t step,
                            const Scalars &state, LoopBody emitBody) {
  auto op = scf::ForOp::create(*this, begin.value, end.value, emit(step).value,
                               getValues(state));
  inBlock(op.getBody(), [&] {
    return emitBody(begin.with(op.getInductionVar()),
                    withValues(state, op.getRegionIterArgs()));
  });
  return withValues(state, op.getResults());
}

Scalars KernelBuilder::fold(int64_t count, int64_t unroll, Scalars state,
                            FoldBody emitBody) {
  if (count > std::max<int64_t>(unroll, 1))
    return loop(emit(0), emit(count), 1, state,
                [&](Scalar counter, const Scalars &current) {
                  return emitBody(variable(count, counter.value), current);
                });
  for (int64_t i = 0; i < count; ++i)
    state = emitBody(i, state);
  return state;
}

Scalar KernelBuilder::branch(Scalar condition, Type element,
                             function_ref<Scalar()> ifTrue,
                             function_ref<Scalar()> ifFalse) {
  auto op = scf::IfOp::create(*this, getRegisterType(element), condition.value,
                              /*withElseRegion=*/true);
  inBlock(op.thenBlock(), [&] { return Scalars{ifTrue()}; });
  inBlock(op.elseBlock(), [&] { return Scalars{ifFalse()}; });
  return convert({this, op.getResult(0)}, element);
}

void KernelBuilder::when(Scalar condition, function_ref<void()> emitBody) {
  auto op = scf::IfOp::create(*this, condition.value, /*withElseRegion=*/false);
  inBlock(op.thenBlock(), [&] {
    emitBody();
    return Scalars();
  });
}

Scalar KernelBuilder::remember(Value tensor, const Index &index,
                               function_ref<Scalar()> emitElement) {
  std::pair<const void *, Index> key(tensor.getAsOpaquePointer(), index);
  for (const Scope &scope : scopes)
    if (auto known = scope.elements.find(key); known != scope.elements.end())
      return known->second;
  Scalar element = emitElement();
  scopes.back().elements.emplace(std::move(key), element);
  return element;
}

} // namespace amp::codegen
