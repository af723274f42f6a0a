#include "ContribRules.h"

#include "Roles.h"
#include "Rule.h"
#include "amp/Analysis/Costs.h"
#include "amp/Dialect/Parameters.h"

using namespace mlir;
using namespace amp;

namespace {
/// An op's operands and attributes. Any of them may be missing.
struct ContribOp : Parameters {
  using Lookup = std::function<const Shape *(Value)>;
  ContribOp(Operation *op, Lookup lookup)
      : Parameters(op), op(op), name(getContribName(op)),
        lookup(std::move(lookup)) {}
  ContribOp(Operation *op, const ShapeAnalysis &shapes)
      : ContribOp(op, [&shapes](Value value) {
          const std::optional<Shape> &shape = shapes.get(value).shape;
          return shape ? &*shape : nullptr;
        }) {}

  Value getOperand(unsigned index) const {
    return amp::detail::getPresent(op->getOperands(), index);
  }
  /// Empty where it is unknown.
  ArrayRef<Dim> getShape(unsigned index) const {
    const Shape *shape =
        getOperand(index) ? lookup(getOperand(index)) : nullptr;
    return shape ? ArrayRef(*shape) : ArrayRef<Dim>();
  }
  /// The axis may count from the end.
  Dim getSize(unsigned index, int axis) const {
    ArrayRef<Dim> shape = getShape(index);
    int64_t place = axis < 0 ? std::ssize(shape) + axis : axis;
    return place >= 0 && place < std::ssize(shape) ? shape[place] : Dim();
  }
  /// Unknown unless the attribute is a positive number of a sane size.
  Dim getCount(StringRef key) const {
    int64_t count = getInt(key);
    return count > 0 && count < 1 << 30 ? Dim(count) : Dim();
  }
  bool is(ArrayRef<StringRef> names) const {
    return llvm::is_contained(names, name);
  }

  /// It multiplies its input by weights to get queries, keys and values.
  bool projects() const {
    return is({"Attention", "DecoderMaskedSelfAttention", "LongformerAttention",
               "PackedAttention"});
  }
  bool isMatmul() const {
    return is({"FusedGemm", "FusedMatMul", "GemmFastGelu", "TransposeMatMul"});
  }
  Shape getFactor(unsigned index) const;
  Dim getKeyCount() const;

  Operation *op;
  StringRef name;
  Lookup lookup;
};

struct ContribRule : ContribOp {
  explicit ContribRule(ShapeRule &rule)
      : ContribOp(rule.op, [&rule](Value value) { return rule.shape(value); }),
        rule(rule), input(getShape(0)) {}

  void yield(ArrayRef<Dim> shape, unsigned result = 0) {
    if (result < op->getNumResults() &&
        !isa<NoneType>(op->getResult(result).getType()))
      rule.yield(Shape(shape), result);
  }
  /// Gives the input's shape with another last size.
  void yieldRows(const Dim &size, unsigned result = 0) {
    Shape shape(input);
    shape.back() = size;
    yield(shape, result);
  }
  void checkWidth(const Dim &expected, StringRef by) {
    if (!rule.agree(input.back(), expected))
      rule.fail("is given rows of {0}, but {1} for {2}", input.back(), by,
                expected);
  }
  Dim divide(const Dim &size, const Dim &by) {
    return size.isKnown() && by.isKnown() ? rule.symbols.floorDiv(size, by)
                                          : Dim();
  }

  void inferProjectingAttention();
  void inferMultiHeadAttention();
  void inferGroupQueryAttention();
  void inferMatmul();
  void inferConv();
  void inferPadding();
  void infer();

  ShapeRule &rule;
  ArrayRef<Dim> input;
};
} // namespace

/// A matrix product's factor, once it is transposed.
Shape ContribOp::getFactor(unsigned index) const {
  Shape shape(getShape(index));
  if (shape.size() < 2)
    return shape;
  if (getInt(index ? "transBatchB" : "transBatchA"))
    std::rotate(shape.begin(), shape.begin() + 1, shape.end() - 1);
  if (getInt(index ? "transB" : "transA"))
    std::swap(shape.back(), shape.end()[-2]);
  return shape;
}

/// The keys that each query of an attention meets, those in its cache included.
Dim ContribOp::getKeyCount() const {
  auto withCache = [&](const Dim &fresh, unsigned cache, int axis) {
    if (!getOperand(cache))
      return fresh;
    // A shared buffer already has room for the new keys.
    bool isShared = getInt("past_present_share_buffer") ||
                    (name == "MultiHeadAttention" && getOperand(8));
    return isShared ? getSize(cache, axis) : getSize(cache, axis) + fresh;
  };
  if (name.starts_with("Packed"))
    return getSize(projects() ? 3 : 4, 1);
  if (name == "LongformerAttention")
    return getCount("window") * 2 + 1;
  if (name == "DecoderAttention")
    return withCache(getSize(1, 0), 6, 2);
  if (projects())
    return withCache(getSize(0, 1), 4, 3);
  Dim fresh = getOperand(1) ? getSize(1, getShape(1).size() == 4 ? 2 : 1)
                            : getSize(0, 1);
  return withCache(fresh,
                   name == "GroupQueryAttention"  ? 3
                   : name == "MultiHeadAttention" ? 6
                                                  : 5,
                   2);
}

void ContribRule::inferProjectingAttention() {
  if (getShape(1).size() != 2)
    return;
  checkWidth(getSize(1, 0), "has weights");
  std::vector<int64_t> sizes = getInts("qkv_hidden_sizes");
  Dim width =
      sizes.size() == 3 && sizes[2] > 0 ? sizes[2] : divide(getSize(1, 1), 3);
  Dim heads = getCount("num_heads");
  yieldRows(width);
  yield({2, input[0], heads, getKeyCount(), divide(width, heads)}, 1);
}

/// Queries, keys and values are apart, or packed along an axis of their own.
void ContribRule::inferMultiHeadAttention() {
  Dim heads = getCount("num_heads"), keyHead, valueHead;
  bool hasTokens = name.starts_with("Packed");
  size_t rows = hasTokens ? 1 : 2;
  if (input.size() <= rows)
    return;
  if (input.size() > rows + 1)
    keyHead = input.back();
  else
    keyHead = divide(input.back(), getOperand(1) ? heads : heads * 3);
  if (!getOperand(2))
    valueHead = keyHead;
  else if (getShape(2).size() == 4)
    valueHead = getSize(2, 3);
  else
    valueHead = divide(getSize(2, -1), heads);
  Shape result(input.take_front(rows));
  result.push_back(getShape(2).size() == rows + 1 ? getSize(2, -1)
                                                  : heads * valueHead);
  yield(result);
  yield({input[0], heads, getKeyCount(), keyHead}, 1);
  yield({input[0], heads, getKeyCount(), valueHead}, 2);
  yield({input[0], heads, input[1], getKeyCount()}, 3);
}

void ContribRule::inferGroupQueryAttention() {
  Dim heads = getCount("num_heads"), shared = getCount("kv_num_heads");
  Dim head = divide(input.back(), getOperand(1) ? heads : heads + shared * 2);
  yieldRows(getOperand(1) ? input.back() : heads * head);
  // An input's value says how long the cache comes out.
  for (unsigned result : {1, 2})
    yield({input[0], shared, Dim(),
           getOperand(3) ? getSize(result + 2, 3) : head},
          result);
}

void ContribRule::inferMatmul() {
  Shape a = getFactor(0), b = getFactor(1);
  if (a.size() < 2 || b.size() < 2)
    return;
  if (!rule.agree(a.back(), b.end()[-2]))
    return rule.fail("cannot multiply {0} by {1}", a, b);
  Shape result =
      rule.broadcast(ArrayRef(a).drop_back(2), ArrayRef(b).drop_back(2));
  result.append({a.end()[-2], b.back()});
  yield(result);
}

void ContribRule::inferConv() {
  Shape image(input), filter(getShape(1));
  if (image.size() < 3 || filter.size() != image.size())
    return;
  bool channelsLast = name == "NhwcConv";
  if (channelsLast)
    for (Shape *shape : {&image, &filter})
      std::rotate(shape->begin() + 1, shape->end() - 1, shape->end());
  Index kernel;
  for (const Dim &size : llvm::drop_begin(filter, 2))
    kernel.push_back(size.getConstant().value_or(0));
  if (llvm::is_contained(kernel, 0))
    return;
  slide(rule, image, filter[0], kernel);
  if (std::optional<Shape> &result = rule.results[0].shape;
      result && channelsLast)
    std::rotate(result->begin() + 1, result->begin() + 2, result->end());
}

void ContribRule::inferPadding() {
  if (name == "RestorePadding")
    return yield({getSize(1, 0), getSize(1, 1), input.back()});
  yield({Dim(), input.back()});
  yield({input[0], getSize(0, 1)}, 1);
  yield({input[0] + 1}, 2);
  yield({Dim(1)}, 3);
}

void ContribRule::infer() {
  if (projects()) {
    inferProjectingAttention();
  } else if (name.ends_with("MultiHeadAttention")) {
    inferMultiHeadAttention();
  } else if (name == "GroupQueryAttention") {
    inferGroupQueryAttention();
  } else if (isMatmul()) {
    inferMatmul();
  } else if (name.ends_with("Conv")) {
    inferConv();
  } else if (name.ends_with("Padding")) {
    inferPadding();
  } else if (name == "MatMulNBits") {
    checkWidth(getCount("K"), "has weights");
    yieldRows(getCount("N"));
  } else if (name == "BiasSplitGelu") {
    yieldRows(divide(input.back(), 2));
  } else if (name == "EmbedLayerNormalization") {
    for (unsigned result : {0, 2})
      yield({input[0], getSize(0, 1), getSize(2, 1)}, result);
    yield({input[0]}, 1);
  } else if (name == "SkipGroupNorm") {
    yield(input);
    yield(input, 1);
  } else if (name.starts_with("Skip")) {
    checkWidth(getSize(2, -1), "has a scale");
    yield(input);
    yieldRows(1, 1);
    yieldRows(1, 2);
    yield(input, 3);
  } else {
    if (is({"BiasAdd", "BiasGelu", "FastGelu"}))
      checkWidth(getSize(1, -1), "has a bias");
    yield(input);
  }
}

bool amp::applyContribRule(ShapeRule &rule) {
  ContribRule contrib(rule);
  if (!contrib.input.empty())
    contrib.infer();
  return rule.results[0].shape.has_value();
}

double amp::countContribInnerSize(Operation *op, const ShapeAnalysis &shapes) {
  ContribOp contrib(op, shapes);
  Dim size = contrib.getSize(0, -1);
  if (Shape b = contrib.getFactor(1); contrib.isMatmul() && b.size() > 1)
    size = b.end()[-2];
  else if (contrib.name.ends_with("Conv") && !b.empty())
    size = product(ArrayRef(b).drop_front());
  else if (contrib.name == "MatMulNBits")
    size = contrib.getCount("K");
  return std::max(shapes.getSymbols().estimate(size), 1.0);
}

double amp::countContribFlops(Operation *op, const ShapeAnalysis &shapes) {
  ContribOp contrib(op, shapes);
  auto elements = [&](unsigned index) {
    Value operand = contrib.getOperand(index);
    return operand ? countElements(operand, shapes) : 0;
  };
  double results = countElements(op->getResult(0), shapes);
  double inner = countContribInnerSize(op, shapes);
  if (!contrib.name.ends_with("Attention"))
    return isContraction(op) || contrib.name == "MatMulNBits"
               ? 2 * results * inner
               : 0;
  // The scores, and the values that they weigh.
  double keys = shapes.getSymbols().estimate(contrib.getKeyCount());
  double total = 4 * results * std::max(keys, 0.0);
  if (contrib.projects())
    total += 2 * elements(0) / inner * elements(1);
  if (contrib.name == "DecoderAttention")
    total +=
        2 * (elements(0) * elements(2) + elements(1) * elements(3)) / inner;
  return total;
}
