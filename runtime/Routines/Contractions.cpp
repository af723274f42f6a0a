#include "amp/Runtime/Contractions.h"

#include "Cpu/HostMemory.h"
#include "Guard.h"
#include "amp/Runtime/Threads.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <oneapi/dnnl/dnnl.h>

namespace amp::rt {
namespace {

/// What is widened or unfolded at a time, so that it stays in the cache.
constexpr int64_t kPanelElements = int64_t{1} << 18, kNarrowestPanel = 96;

int64_t getPanelWidth(int64_t depth, int64_t columns) {
  return std::min(columns, std::max(kPanelElements / depth, kNarrowestPanel));
}

template <typename T>
void multiplyByLoops(const Matrix &lhs, const Matrix &rhs, std::byte *out,
                     int64_t outStride) {
  const auto *a = reinterpret_cast<const T *>(lhs.data);
  const auto *b = reinterpret_cast<const T *>(rhs.data);
  for (int64_t i = 0; i < lhs.rows; ++i) {
    T *row = reinterpret_cast<T *>(out) + i * outStride;
    std::fill_n(row, rhs.columns, T());
    for (int64_t k = 0; k < lhs.columns; ++k)
      for (int64_t j = 0; j < rhs.columns; ++j)
        row[j] += a[i * lhs.rowStride + k * lhs.columnStride] *
                  b[k * rhs.rowStride + j * rhs.columnStride];
  }
}

bool isRowMajor(const Matrix &matrix) {
  return matrix.columnStride == 1 && matrix.rowStride >= matrix.columns;
}

Status multiplyAlike(const Matrix &lhs, const Matrix &rhs, std::byte *out,
                     int64_t outStride) {
  if (lhs.type != DType::F32) {
    // Unsigned integers wrap.
    (lhs.type == DType::F64
         ? multiplyByLoops<double>
         : multiplyByLoops<uint64_t>)(lhs, rhs, out, outStride);
    return {};
  }
  auto flag = [](const Matrix &m) { return isRowMajor(m) ? 'N' : 'T'; };
  auto leading = [](const Matrix &m) {
    return isRowMajor(m) ? m.rowStride : m.columnStride;
  };
  dnnl_status_t status =
      dnnl_sgemm(flag(lhs), flag(rhs), lhs.rows, rhs.columns, lhs.columns, 1,
                 reinterpret_cast<const float *>(lhs.data), leading(lhs),
                 reinterpret_cast<const float *>(rhs.data), leading(rhs), 0,
                 reinterpret_cast<float *>(out), outStride);
  if (status == dnnl_success)
    return {};
  return Status::error("oneDNN's matrix product failed with status " +
                       std::to_string(status));
}

/// Columns [first, first + count) of `matrix`, as `type` in `storage`.
Matrix widenPanel(const Matrix &matrix, int64_t first, int64_t count,
                  DType type, std::byte *storage) {
  bool byRows = isRowMajor(matrix);
  int64_t lines = byRows ? matrix.rows : count;
  int64_t length = byRows ? count : matrix.rows;
  int64_t step = byRows ? matrix.rowStride : matrix.columnStride;
  for (int64_t line = 0; line < lines; ++line)
    convertElements(matrix.type,
                    matrix.data + (first * matrix.columnStride + line * step) *
                                      byteWidth(matrix.type),
                    type, storage + line * length * byteWidth(type), length);
  return {storage,
          type,
          matrix.rows,
          count,
          byRows ? length : 1,
          byRows ? 1 : length};
}

/// Shares `count` tasks among the threads, and gives each thread
/// `scratchBytes`.
Status forEachTask(int64_t count, int64_t bytes, int64_t scratchBytes,
                   const std::function<Status(int64_t, std::byte *)> &task) {
  Status failure;
  std::mutex failing;
  cpu::parallelFor(count, bytes, [&](int64_t begin, int64_t end) {
    Status status = guard([&] {
      cpu::AlignedBytes scratch = cpu::allocateAligned(scratchBytes);
      for (int64_t i = begin; i < end; ++i)
        AMP_TRY(task(i, scratch.get()));
      return Status();
    });
    std::scoped_lock lock(failing);
    if (!status.ok())
      failure = status;
  });
  return failure;
}

/// Writes what one tap of the window reads of one channel, at the output
/// positions [first, first + count).
template <typename T>
void unfoldTap(const Convolution &c, const T *channel, int64_t tap,
               int64_t first, int64_t count, T *to) {
  size_t last = c.strides.size() - 1;
  int64_t width = c.outDims.back(), size = c.inputDims.back();
  int64_t stride = c.strides[last], taps = c.filterDims.back();
  int64_t shift = tap % taps * c.dilations[last] - c.padsBefore[last];
  // The positions of a line whose tap is not in the padding.
  int64_t low = shift >= 0 ? 0 : (stride - 1 - shift) / stride;
  int64_t high = (size - shift + stride - 1) / stride;
  for (int64_t end = first + count; first < end;) {
    int64_t line = first / width, from = first % width;
    int64_t until = std::min(width, from + end - first);
    int64_t offset = shift, step = size, outerTap = tap / taps;
    bool inside = true;
    for (size_t axis = last; axis-- > 0;) {
      int64_t at = line % c.outDims[axis + 2] * c.strides[axis] +
                   outerTap % c.filterDims[axis + 2] * c.dilations[axis] -
                   c.padsBefore[axis];
      inside &= at >= 0 && at < c.inputDims[axis + 2];
      offset += at * step;
      step *= c.inputDims[axis + 2];
      line /= c.outDims[axis + 2];
      outerTap /= c.filterDims[axis + 2];
    }
    int64_t begin = inside ? std::clamp(low, from, until) : until;
    int64_t stop = std::clamp(high, begin, until);
    to = std::fill_n(to, begin - from, T());
    if (stride == 1 && begin < stop)
      to = std::copy_n(channel + offset + begin, stop - begin, to);
    else
      for (int64_t x = begin; x < stop; ++x)
        *to++ = channel[offset + x * stride];
    to = std::fill_n(to, until - stop, T());
    first += until - from;
  }
}

template <typename T>
Status convolveAs(const Convolution &c) {
  auto spatial = [](const Dims &dims) {
    return elementCount(std::span(dims).subspan(2));
  };
  int64_t plane = spatial(c.inputDims), taps = spatial(c.filterDims);
  int64_t positions = spatial(c.outDims), channels = c.filterDims[1];
  int64_t groups = c.inputDims[1] / channels, depth = channels * taps;
  int64_t filters = c.filterDims[0] / groups;
  int64_t width = getPanelWidth(depth, positions);
  int64_t panels = (positions + width - 1) / width;
  constexpr auto kWidth = static_cast<int64_t>(sizeof(T));

  auto convolvePanel = [&](int64_t task, std::byte *scratch) {
    int64_t part = task / panels, first = task % panels * width;
    int64_t count = std::min(width, positions - first);
    const T *input = reinterpret_cast<const T *>(c.input);
    for (int64_t row = 0; row < depth; ++row)
      unfoldTap(c, input + (part * channels + row / taps) * plane, row % taps,
                first, count, reinterpret_cast<T *>(scratch) + row * count);
    return multiplyAlike({c.filter + part % groups * filters * depth * kWidth,
                          c.type, filters, depth, depth, 1},
                         {scratch, c.type, depth, count, count, 1},
                         c.out + (part * filters * positions + first) * kWidth,
                         positions);
  };
  return forEachTask(c.inputDims[0] * groups * panels,
                     elementCount(c.outDims) * kWidth, depth * width * kWidth,
                     convolvePanel);
}

} // namespace

DType getSumType(DType type) {
  if (!isFloat(type))
    return DType::I64;
  return type == DType::F64 ? type : DType::F32;
}

Status multiply(const Matrix &lhs, const Matrix &rhs, std::byte *out,
                int64_t outStride) {
  if (lhs.type == rhs.type)
    return multiplyAlike(lhs, rhs, out, outStride);
  int64_t width = getPanelWidth(rhs.rows, rhs.columns);
  int64_t size = byteWidth(lhs.type);
  return forEachTask(
      (rhs.columns + width - 1) / width, rhs.rows * rhs.columns * size,
      rhs.rows * width * size, [&](int64_t panel, std::byte *scratch) {
        int64_t first = panel * width;
        return multiplyAlike(lhs,
                             widenPanel(rhs, first,
                                        std::min(width, rhs.columns - first),
                                        lhs.type, scratch),
                             out + first * size, outStride);
      });
}

Status convolve(const Convolution &convolution) {
  // Unfolding only moves elements, so their width is all that counts.
  return convolution.type == DType::F32 ? convolveAs<uint32_t>(convolution)
                                        : convolveAs<uint64_t>(convolution);
}

} // namespace amp::rt
