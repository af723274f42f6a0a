// Finds softmax(scale * Q * K^T + masks) * V. The search goes backwards from
// the second product, and builds nothing until it has reached the first.
#include "Simplify/Simplify.h"

#include <cmath>

using namespace mlir;

namespace amp::codegen {
namespace {

/// A fill this low swallows any score that is added to it in f32.
constexpr double kAbsorbing = -1e30;
/// A fill this low gives a weight of 0.
constexpr double kHiding = -1e4;

/// What a mul or div by one number applies it to. `scale` takes the number.
Value skipScale(Value value, double &scale) {
  Operation *op = value.getDefiningOp();
  if (!isa_and_nonnull<MulOp, DivOp>(op))
    return {};
  for (unsigned side : {1, 0}) {
    std::optional<double> number = getUniformReal(op->getOperand(side));
    Value other = op->getOperand(1 - side);
    if (number > 0.0 && std::isfinite(*number) &&
        other.getType() == value.getType() && (side == 1 || isa<MulOp>(op))) {
      scale *= isa<MulOp>(op) ? *number : 1 / *number;
      return other;
    }
  }
  return {};
}

/// Whether the op is a float cast, or regroups the batch and the heads.
bool keepsMatrices(Operation *op) {
  if (!op || (!isa<CastOp>(op) && !isReshape(op)))
    return false;
  Value from = op->getOperand(0);
  return getElementType(from).isFloat() && getRank(from) <= 4 &&
         getShape(from).take_back(2) == getShape(op->getResult(0)).take_back(2);
}

/// One change to the scores: `value` times `factor` is added, or else they are
/// replaced by `factor` wherever `value` is `hides`.
struct Mask {
  Value value;
  double factor = 1;
  std::optional<bool> hides;
};

struct Match {
  MatmulOp first;
  Value result;
  double scale = 1;
  /// From the last to be applied to the first.
  SmallVector<Mask> masks;
  /// From the second product back to the first.
  SmallVector<Operation *> ops;

  Value skipMovement(Value value) {
    while (keepsMatrices(value.getDefiningOp())) {
      ops.push_back(value.getDefiningOp());
      value = ops.back()->getOperand(0);
    }
    return value;
  }

  /// PyTorch's export replaces the NaN of a row that is hidden whole by 0.
  SoftmaxOp findSoftmax(Value weights) {
    weights = skipMovement(weights);
    if (auto where = weights.getDefiningOp<WhereOp>()) {
      auto test = where.getCondition().getDefiningOp<IsNanOp>();
      if (!test || getUniformReal(where.getLhs()) != 0.0 ||
          where.getRhs().getType() != weights.getType() ||
          getShape(test.getInput()) != getShape(weights))
        return {};
      ops.append({where, test});
      weights = skipMovement(where.getRhs());
      if (skipMovement(test.getInput()) != weights)
        return {};
    }
    auto softmax = weights.getDefiningOp<SoftmaxOp>();
    if (!softmax || getRowSpace(softmax).axes != rt::Dims{getRank(weights) - 1})
      return {};
    ops.push_back(softmax);
    return softmax;
  }

  std::optional<Match> findScores(Value scores, int depth = 0) const {
    constexpr int kLongestChain = 6;
    Match next = *this;
    scores = next.skipMovement(scores);
    Operation *op = scores.getDefiningOp();
    if (!op || depth > kLongestChain)
      return std::nullopt;
    next.ops.push_back(op);
    next.first = dyn_cast<MatmulOp>(op);
    if (next.first)
      return next;
    if (Value unscaled = skipScale(scores, next.scale))
      return next.findScores(unscaled, depth + 1);
    if (!isa<AddOp, SubOp, WhereOp>(op))
      return std::nullopt;

    ValueRange sides = op->getOperands().take_back(2);
    for (unsigned side = 0; side < (isa<SubOp>(op) ? 1 : 2); ++side) {
      Mask mask{sides[1 - side], isa<SubOp>(op) ? -scale : scale};
      if (auto where = dyn_cast<WhereOp>(op))
        mask = {where.getCondition(),
                getUniformReal(mask.value).value_or(0) * scale, side == 1};
      if (sides[side].getType() != scores.getType() ||
          (mask.hides && !(mask.factor <= kHiding)))
        continue;
      Match tried = next;
      if (mask.hides || getUniformReal(mask.value) != 0.0)
        tried.masks.push_back(mask);
      if (std::optional<Match> found = tried.findScores(sides[side], depth + 1))
        return found;
    }
    return std::nullopt;
  }

  /// Whether nothing else needs the scores or the weights.
  bool isClosed() const {
    return llvm::all_of(llvm::drop_begin(ops), [&](Operation *op) {
      return llvm::all_of(op->getUsers(), [&](Operation *user) {
        return llvm::is_contained(ops, user);
      });
    });
  }

  /// A replacement is an addition only if the sum is the fill again. Alone, any
  /// fill that hides does as well as another.
  bool makeFillsAbsorbing() {
    if (masks.size() == 1 && masks.front().hides)
      masks.front().factor = std::min(masks.front().factor, kAbsorbing);
    return llvm::none_of(masks, [](const Mask &mask) {
      return mask.hides && mask.factor > kAbsorbing;
    });
  }

  /// [B, H]. Where they are one axis throughout, the query may show them apart.
  std::optional<rt::Dims> findBatch() {
    Shape whole = getShape(first.getResult());
    std::optional<rt::Dims> batch;
    for (Operation *op : ops) {
      Shape shape = getShape(op->getResult(0)).drop_back(2);
      if (getCount(shape) != getCount(whole.drop_back(2)) || shape.size() > 2 ||
          (shape.size() == 2 && batch && Shape(*batch) != shape))
        return std::nullopt;
      if (shape.size() == 2)
        batch = shape;
    }
    Operation *source = first.getLhs().getDefiningOp();
    if (!batch && source && isReshape(source) && keepsMatrices(source) &&
        getRank(source->getOperand(0)) == 4 &&
        getCount(getShape(first.getLhs()).drop_back(2)) ==
            getCount(whole.drop_back(2)))
      batch = getShape(source->getOperand(0)).drop_back(2);
    return batch.value_or(rt::Dims{1, getCount(whole.drop_back(2))});
  }
};

/// The views, scales and widening casts that lead to an operand.
class Approach {
public:
  Approach(Value operand, Type wanted, bool takesScales) : source(operand) {
    constexpr size_t kMostViews = 8;
    SmallVector<Operation *> passed;
    for (Value value = operand; passed.size() < kMostViews;) {
      Operation *op = value.getDefiningOp();
      if (op && (isReshape(op) || isa<TransposeOp, ExpandOp>(op))) {
        passed.push_back(op);
        value = op->getOperand(0);
        continue;
      }
      if (isWidening(op) && getElementType(value) != wanted)
        value = op->getOperand(0);
      else
        value = takesScales ? skipScale(value, scale) : Value();
      if (!value)
        break;
      source = value;
      views = passed;
    }
  }

  /// The operand without the scales and casts.
  Value rebuild(Editor &b) const {
    Value value = source;
    for (Operation *view : llvm::reverse(views)) {
      SmallVector<Value> operands = view->getOperands();
      operands.front() = value;
      value = b.remake(view, withShape(value, getShape(view->getResult(0))),
                       operands);
    }
    return value;
  }

  Value source;
  double scale = 1;

private:
  SmallVector<Operation *> views;
};

/// As a value of rank 4 that broadcasts to the batch.
Value splitBatch(Editor &b, Value value, Shape batch) {
  Shape shape = getShape(value);
  if (shape.size() == 3 && shape.front() != 1)
    return b.reshape(value, {batch[0], batch[1], shape[1], shape[2]});
  return b.raiseRank(value, 4);
}

Value buildBias(Editor &b, ArrayRef<Mask> masks, Shape batch, int64_t keys) {
  Type f32 = b.getF32Type();
  Value bias;
  for (const Mask &mask : llvm::reverse(masks)) {
    Value value = mask.value;
    if (auto expand = value.getDefiningOp<ExpandOp>())
      value = expand.getInput();
    // Under scores of rank 4, a mask's third axis from the end is the heads.
    value = getRank(value) == 3 && getShape(value).front() == batch[1]
                ? b.raiseRank(value, 4)
                : splitBatch(b, value, batch);
    if (mask.hides) {
      Value fill = b.scalar(f32, mask.factor),
            kept = bias ? bias : b.scalar(f32, 0);
      bias = b.combine<WhereOp>(
          {value, *mask.hides ? fill : kept, *mask.hides ? kept : fill});
      continue;
    }
    value = b.cast(value, f32);
    if (mask.factor != 1)
      value = b.combine<MulOp>({value, b.scalar(f32, mask.factor)});
    bias = bias ? b.combine<AddOp>({bias, value}) : value;
  }
  rt::Dims shape = getShape(bias);
  shape.back() = keys;
  return b.expand(bias, shape);
}

/// The same elements, before any broadcasts and widening casts.
Value skipRepeats(Value value) {
  while (value.getDefiningOp<ExpandOp>() || isWidening(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

/// Whether `bias` is -inf wherever `mask` is -inf, or false.
bool isHiddenBy(Value bias, Value mask) {
  while (bias != mask &&
         isa_and_nonnull<CastOp, ExpandOp>(bias.getDefiningOp()) &&
         getElementType(bias).isFloat())
    bias = bias.getDefiningOp()->getOperand(0);
  if (getElementType(mask).isFloat())
    return bias == mask;
  auto where = bias.getDefiningOp<WhereOp>();
  return where && skipRepeats(where.getCondition()) == mask &&
         getUniformReal(where.getRhs()) == -INFINITY;
}

/// The mask whose wholly hidden rows the condition picks, or null.
Value findTestedMask(Value condition) {
  auto equal = condition.getDefiningOp<EqualOp>();
  if (!equal)
    return {};
  auto greatest = skipWidening(equal.getLhs()).getDefiningOp<ReduceMaxOp>();
  if (!greatest || !greatest.getKeepdims() ||
      getRowSpace(greatest).axes != rt::Dims{getRank(greatest.getInput()) - 1})
    return {};
  Value mask = skipRepeats(greatest.getInput());
  std::optional<double> lowest = getUniformReal(equal.getRhs());
  if (lowest == -INFINITY)
    return mask;
  auto cast = mask.getDefiningOp<CastOp>();
  return lowest == 0.0 && cast && getElementType(cast.getInput()).isInteger(1)
             ? skipRepeats(cast.getInput())
             : Value();
}

/// The last value that the fused op stands for. In a .pt2, that is behind a
/// select of zeros for the rows that are hidden whole, which it gives anyway.
Value skipZeroing(Value result, ArrayRef<Mask> masks) {
  Operation *user = getOnlyUser(result);
  bool isCast = isa_and_nonnull<CastOp>(user) &&
                getElementType(user->getResult(0)).isFloat();
  Value kept = isCast ? user->getResult(0) : result;
  auto where = dyn_cast_or_null<WhereOp>(getOnlyUser(kept));
  if (!where || where.getType() != kept.getType() || masks.size() != 1 ||
      masks.front().hides || masks.front().factor <= 0 ||
      where.getRhs() != kept || getUniformReal(where.getLhs()) != 0.0)
    return result;
  Value mask = findTestedMask(where.getCondition());
  return mask && isHiddenBy(masks.front().value, mask) ? where.getResult()
                                                       : result;
}

/// The type that the result is narrowed to at once, or else its own.
Type findResultType(Value result) {
  Operation *user = getOnlyUser(result);
  while (user && (isReshape(user) || isa<TransposeOp>(user)))
    user = getOnlyUser(user->getResult(0));
  bool narrows = isa_and_nonnull<CastOp>(user) &&
                 getElementType(result).isF32() &&
                 isLow(getElementType(user->getResult(0)));
  return getElementType(narrows ? user->getResult(0) : result);
}

/// On CUDA, the rest is as fast without a step of its own.
bool canFuse(rt::Target target, Type type, int64_t depth, int64_t width) {
  constexpr int64_t kFirstSm = 80, kMultiple = 8, kLargestHead = 256;
  if (target.kind == rt::DeviceKind::Cpu)
    return !type.isF64();
  return isLow(type) && target.sm >= kFirstSm && depth % kMultiple == 0 &&
         width % kMultiple == 0 && std::max(depth, width) <= kLargestHead;
}

bool replaceAttention(MatmulOp second, Match &match, Shape batch, Type type,
                      rt::Target target) {
  Approach query(match.first.getLhs(), type, true),
      key(match.first.getRhs(), type, true),
      value(second.getRhs(), type, false);
  Shape shape = getShape(second.getResult()).take_back(2);
  auto scale = static_cast<float>(match.scale * query.scale * key.scale);
  if (!llvm::all_equal({type, getElementType(query.source),
                        getElementType(key.source),
                        getElementType(value.source)}) ||
      !canFuse(target, type, getShape(match.first.getLhs()).back(), shape[1]) ||
      !std::isnormal(scale))
    return false;

  Editor b(second);
  auto arrange = [&](Value operand, Operation *product) {
    return getRank(product->getResult(0)) == 4 ? b.raiseRank(operand, 4)
                                               : splitBatch(b, operand, batch);
  };
  SmallVector<Value> operands = {
      arrange(query.rebuild(b), match.first),
      b.swapLastAxes(arrange(key.rebuild(b), match.first)),
      arrange(value.rebuild(b), second)};
  if (!match.masks.empty())
    operands.push_back(buildBias(b, match.masks, batch,
                                 getShape(match.first.getResult()).back()));
  b.nameAfter(llvm::to_vector(llvm::reverse(match.ops)));
  Value fused = b.make<ForeignOp>(
      RankedTensorType::get({batch[0], shape[0], batch[1], shape[1]}, type),
      operands,
      {b.getNamedAttr("kind", b.getStringAttr(kAttention)),
       b.getNamedAttr("scale", b.getF32FloatAttr(scale))});
  b.setLoc(second.getLoc());
  Value result =
      b.reshape(b.transpose(fused, {0, 2, 1, 3}), getShape(second.getResult()));
  match.result.replaceAllUsesWith(b.cast(result, getElementType(match.result)));
  return true;
}

bool isBatchedProduct(MatmulOp op) {
  return isLibraryCall(op) && getRank(op.getLhs()) >= 2 &&
         getRank(op.getRhs()) >= 2 && getRank(op.getResult()) <= 4;
}

void recognise(MatmulOp second, rt::Target target) {
  Match start;
  start.ops.push_back(second);
  SoftmaxOp softmax = start.findSoftmax(second.getLhs());
  std::optional<Match> match =
      softmax ? start.findScores(softmax.getInput()) : std::nullopt;
  if (!match || !isBatchedProduct(match->first) || !match->isClosed() ||
      !match->makeFillsAbsorbing())
    return;
  match->result = skipZeroing(second.getResult(), match->masks);
  if (std::optional<rt::Dims> batch = match->findBatch())
    for (Type type : {findResultType(second.getResult()),
                      getElementType(second.getResult())})
      if (replaceAttention(second, *match, *batch, type, target))
        return;
}

} // namespace

void recogniseAttention(Block &block, rt::Target target) {
  for (Operation *op : listOps(block))
    if (auto product = dyn_cast<MatmulOp>(op);
        product && isBatchedProduct(product))
      recognise(product, target);
}

} // namespace amp::codegen
