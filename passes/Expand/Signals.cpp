// Fourier transforms, and the convolution of a stream.
#include "Expander.h"

#include <numbers>

using namespace mlir;

namespace amp::expansion {

/// A transform's matrix takes the square of this many elements.
static constexpr int64_t kLongestTransform = 1 << 14;

namespace {
struct Transform {
  /// The period, and how many elements go in and come out.
  int64_t length, inputs, outputs;
  bool inverse = false;
};
} // namespace

/// From [..., inputs, parts] to [..., outputs, 2], as products with the matrix
/// of sines and cosines. `parts` is 1 for a real signal, and 2 otherwise.
static Value transform(Expander &e, Value x, int64_t parts,
                       const Transform &how) {
  // Terms cancel, and in f32 would leave noise of the size of the weak bins.
  Type element = e.b.getF64Type();
  x = e.cast(x, element);
  // Whole turns are dropped exactly, before any rounding.
  Value turns =
      e.cast(e.make("mod", {e.mul(e.iota(how.inputs, 1), e.iota(how.outputs)),
                            e.integer(how.length)}),
             element);
  Value angles =
      e.mul(turns, e.number((how.inverse ? 2 : -2) * std::numbers::pi /
                                static_cast<double>(how.length),
                            x));
  Value cosines = e.make("cos", angles), sines = e.make("sin", angles);
  auto multiply = [&](int64_t part, Value matrix) {
    return e.make("unsqueeze", {e.make("matmul", {e.pick(x, -1, part), matrix}),
                                e.ints(-1)});
  };
  Value real = multiply(0, cosines), imaginary = multiply(0, sines);
  if (parts == 2) {
    real = e.sub(real, multiply(1, sines));
    imaginary = e.add(imaginary, multiply(1, cosines));
  }
  Value result = e.make("concat", {real, imaginary}, e.intAttr("axis", -1));
  return how.inverse
             ? e.div(result, e.number(static_cast<double>(how.length), x))
             : result;
}

static bool checkLength(Expander &e, int64_t length) {
  if (length < 1 || length > kLongestTransform)
    e.fail("its length must be from 1 to {0}, but is {1}", kLongestTransform,
           length);
  return e.error.empty();
}

static int64_t readOne(Expander &e, unsigned index, int64_t otherwise) {
  Sizes given = e.readInts(index);
  return given.empty() ? otherwise : given.front();
}

Values expandDft(Expander &e) {
  int64_t rank = e.rank(0), parts = rank ? e.shape(0).back() : 0;
  bool isOld = e.op.getVersion().value_or(20) < 20;
  std::optional<int64_t> axis =
      e.checkAxis(isOld ? e.getInt("axis", 1) : readOne(e, 2, -2), rank);
  if (!axis)
    return {};
  if (*axis == rank - 1 || (parts != 1 && parts != 2))
    return e.fail("it cannot transform axis {0} of {1}", *axis,
                  e.operand(0).getType());
  bool inverse = e.getInt("inverse"), isOneSided = e.getInt("onesided");
  bool mirrors = inverse && isOneSided;
  int64_t size = e.shape(0)[*axis];
  int64_t length = readOne(e, 1, mirrors ? 2 * (size - 1) : size),
          half = length / 2 + 1;
  if (!checkLength(e, length))
    return {};
  Transform how{length, std::min(size, mirrors ? half : length),
                isOneSided && !inverse ? half : length, inverse};

  Sizes order = ArrayRef<int64_t>(llvm::to_vector(llvm::seq(rank)));
  std::swap(order[*axis], order[rank - 2]);
  Value x = e.transpose(e.slice(e.wide(0), *axis, 0, how.inputs), order);
  if (!mirrors)
    return {e.transpose(transform(e, x, parts, how), order)};
  // Each frequency stands for its mirror image too, unless it is its own.
  Value doubled = e.make("mod", {e.iota(how.inputs, 1, 2), e.integer(length)});
  x = e.where(e.compare("equal", doubled, e.integer(0)), x, e.add(x, x));
  return {e.transpose(e.slice(transform(e, x, parts, how), -1, 0, 1), order)};
}

Values expandStft(Expander &e) {
  ArrayRef<int64_t> s = e.shape(0);
  if (s.size() != 3 || (s[2] != 1 && s[2] != 2) || (e.has(2) && e.rank(2) != 1))
    return e.fail("it needs a batch of real or complex signals, and a vector "
                  "for a window");
  int64_t step = readOne(e, 1, 0),
          length = readOne(e, 3, e.has(2) ? e.shape(2)[0] : s[1]);
  if (!checkLength(e, length))
    return {};
  if (step < 1 || length > s[1] || (e.has(2) && e.shape(2)[0] != length))
    return e.fail("it cannot take frames of {0}, {1} apart, from {2}", length,
                  step, e.operand(0).getType());
  Value places =
      e.add(e.iota((s[1] - length) / step + 1, 1, step), e.iota(length));
  Value frames = e.make("gather", {e.wide(0), places}, e.intAttr("axis", 1));
  if (e.has(2))
    frames = e.mul(frames, e.reshape(e.wide(2), {length, 1}));
  return {transform(
      e, frames, s[2],
      {length, length, e.getInt("onesided", 1) ? length / 2 + 1 : length})};
}

/// ONNX's function body needs the channel count, which bodies are not told.
Values expandCausalConv(Expander &e) {
  if (e.rank(0) != 3 || e.rank(1) != 3 || e.shape(1)[2] < 1)
    return e.fail("it cannot apply a filter of {0} to {1}",
                  e.operand(1).getType(), e.operand(0).getType());
  StringRef activation = e.getString("activation", "none");
  if (!llvm::is_contained({"none", "silu", "swish"}, activation))
    return e.fail("the activation '{0}' is not supported", activation);
  int64_t length = e.shape(0)[2], kept = e.shape(1)[2] - 1;
  Value stream =
      e.has(3) ? e.make("concat", {e.wide(3), e.wide(0)}, e.intAttr("axis", 2))
               : e.pad(e.wide(0), 2, kept, 0);
  Value y = e.make("conv", {stream, e.wide(1), e.has(2) ? e.wide(2) : Value()},
                   e.intAttr("group", e.shape(0)[1]));
  return {activation == "none" ? y : e.mul(y, e.make("sigmoid", y)),
          e.slice(stream, 2, length, length + kept)};
}

} // namespace amp::expansion
