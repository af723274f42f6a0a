// TensorFlow's ops on boxes.
#include "Execute/Call.h"
#include "amp/Runtime/Routines.h"

#include <cmath>

using namespace mlir;

namespace amp::exec {

static Array makeTensor(ArrayRef<double> values, DType type, Dims dims) {
  return reshape(makeReals(values, type), std::move(dims));
}

/// Samples each box on a grid whose first and last points are its corners.
Data cropAndResize(const Call &call) {
  const Dims &images = call[0].dims;
  Dims size = call.readInts(3), batches = call.readInts(2);
  if (images.size() != 4 || size.size() != 2 || size[0] < 1 || size[1] < 1 ||
      call[1].dims != Dims{std::ssize(batches), 4})
    fail("it needs images, a box and an image's number for each crop, and two "
         "sizes");
  Dims dims = {std::ssize(batches), size[0], size[1], images[3]};
  checkSize(DType::F64, dims);
  std::vector<double> pixels = readReals(call[0]), boxes = readReals(call[1]),
                      crops;
  bool isNearest = call.getString("method") == "nearest";
  // In f32, since that decides whether a point on the edge is inside.
  auto locate = [&](size_t box, int axis, int64_t index) {
    auto first = static_cast<float>(boxes[4 * box + axis]),
         last = static_cast<float>(boxes[4 * box + axis + 2]);
    auto span = static_cast<float>(images[axis + 1] - 1);
    return size[axis] > 1
               ? first * span + static_cast<float>(index) *
                                    ((last - first) * span /
                                     static_cast<float>(size[axis] - 1))
               : 0.5F * (first + last) * span;
  };
  auto sample = [&](int64_t batch, double y, double x, int64_t channel) {
    if (!(y >= 0 && y <= static_cast<double>(images[1] - 1) && x >= 0 &&
          x <= static_cast<double>(images[2] - 1)))
      return call.getReal("extrapolation_value", 0);
    auto at = [&](double row, double column) {
      return pixels[((batch * images[1] + static_cast<int64_t>(row)) *
                         images[2] +
                     static_cast<int64_t>(column)) *
                        images[3] +
                    channel];
    };
    auto across = [&](double row) {
      return std::lerp(at(row, std::floor(x)), at(row, std::ceil(x)),
                       x - std::floor(x));
    };
    return isNearest ? at(std::round(y), std::round(x))
                     : std::lerp(across(std::floor(y)), across(std::ceil(y)),
                                 y - std::floor(y));
  };
  for (auto [box, batch] : llvm::enumerate(batches)) {
    if (batch < 0 || batch >= images[0])
      fail("it crops image {0} of {1}", batch, images[0]);
    for (int64_t point = 0; point < size[0] * size[1]; ++point)
      for (int64_t channel = 0; channel < images[3]; ++channel)
        crops.push_back(sample(batch, locate(box, 0, point / size[1]),
                               locate(box, 1, point % size[1]), channel));
  }
  return {makeTensor(crops, DType::F32, dims)};
}

namespace {
struct Detection {
  double score;
  int64_t label;
  std::vector<double> box;
};
} // namespace

/// What one image keeps of every class, the best first.
static std::vector<Detection> suppressClasses(const Array &boxes,
                                              const Array &scores,
                                              const rt::Suppression &options) {
  std::vector<Detection> found;
  for (int64_t label = 0; label < scores.dims[1]; ++label) {
    Array own = pickSlice(boxes, 1, boxes.dims[1] > 1 ? label : 0),
          rating = pickSlice(scores, 1, label);
    rt::Expected<Dims> kept = rt::suppressBoxes(
        *toTensor(insertAxis(own, 0)),
        *toTensor(insertAxis(insertAxis(rating, 0), 0)), options);
    check(kept.status());
    for (size_t i = 2; i < kept->size(); i += 3)
      found.push_back({readReals(pickSlice(rating, 0, (*kept)[i])).front(),
                       label, readReals(pickSlice(own, 0, (*kept)[i]))});
  }
  llvm::stable_sort(found, [](auto &a, auto &b) { return a.score > b.score; });
  return found;
}

Data suppressCombined(const Call &call) {
  const Dims &boxes = call[0].dims, &scores = call[1].dims;
  if (scores.size() != 3 || (boxes != Dims{scores[0], scores[1], 1, 4} &&
                             boxes != Dims{scores[0], scores[1], scores[2], 4}))
    fail("its boxes of {0} do not suit its scores of {1}", rt::toString(boxes),
         rt::toString(scores));
  if (call[4].count() != 1 || call[5].count() != 1)
    fail("its thresholds must be single numbers");
  rt::Suppression options{readInt(call[2], "limit for each class"),
                          readReals(call[4]).front(),
                          readReals(call[5]).front()};
  int64_t most = readInt(call[3], "limit");
  if (most < 1 || options.mostPerClass < 1)
    fail("its limits must be at least 1");
  if (call.getInt("pad_per_class"))
    most =
        std::min(most, std::min(options.mostPerClass, scores[1]) * scores[2]);
  checkSize(DType::F64, {scores[0], most, 4});

  std::vector<double> corners, ratings, labels, counts;
  for (int64_t image = 0; image < scores[0]; ++image) {
    std::vector<Detection> found = suppressClasses(
        pickSlice(call[0], 0, image), pickSlice(call[1], 0, image), options);
    counts.push_back(static_cast<double>(std::min(std::ssize(found), most)));
    found.resize(most, {0, 0, {0, 0, 0, 0}});
    for (const Detection &each : found) {
      for (double corner : each.box)
        corners.push_back(call.getInt("clip_boxes", 1)
                              ? std::clamp(corner, 0.0, 1.0)
                              : corner);
      ratings.push_back(each.score);
      labels.push_back(static_cast<double>(each.label));
    }
  }
  return {makeTensor(corners, DType::F32, {scores[0], most, 4}),
          makeTensor(ratings, DType::F32, {scores[0], most}),
          makeTensor(labels, DType::F32, {scores[0], most}),
          makeTensor(counts, DType::I32, {scores[0]})};
}

} // namespace amp::exec
