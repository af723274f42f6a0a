#include "Execute/Array.h"

#include "amp/Codegen/SpanKernel.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Geometry.h"
#include "amp/Runtime/Threads.h"
#include "amp/Support/Strides.h"

#include <unistd.h>

using namespace mlir;

namespace amp::exec {

static Dims getRowMajorStrides(const Dims &dims) {
  Dims strides(dims.size(), 1);
  for (size_t axis = dims.size(); axis-- > 1;)
    strides[axis - 1] = rt::elementCount(std::span(dims).subspan(axis));
  return strides;
}

int64_t checkAxis(int64_t axis, int64_t rank) {
  std::optional<int64_t> normal = normalizeAxis(axis, rank);
  if (!normal)
    fail("it has axis {0}, but there are only {1} axes", axis, rank);
  return *normal;
}

int64_t checkPosition(int64_t position, int64_t size) {
  if (position < -size || position >= size)
    fail("the index {0} is out of range for an axis of size {1}", position,
         size);
  return position < 0 ? position + size : position;
}

Array::Array(TensorRef tensor)
    : type(tensor->type), dims(tensor->dims), strides(getRowMajorStrides(dims)),
      data(tensor->data.data()), owner(std::move(tensor)) {}

Array::Array(ElementsAttr elements)
    : type(codegen::toDType(elements.getElementType())),
      dims(elements.getShapedType().getShape()),
      strides(getRowMajorStrides(dims)) {
  if (auto splat = dyn_cast<SplatElementsAttr>(elements);
      splat && count() > 1) {
    elements = splat.resizeSplat(splat.getType().clone(ArrayRef<int64_t>()));
    llvm::fill(strides, 0);
  }
  ConstantBytes source = getBytes(elements);
  data = reinterpret_cast<const std::byte *>(source.bytes.data());
  if (!source.owner && reinterpret_cast<uintptr_t>(data) % width() == 0)
    return;
  owner = std::make_shared<rt::Tensor>(
      rt::Tensor{type,
                 elements.getShapedType().getShape(),
                 {data, data + source.bytes.size()}});
  data = owner->data.data();
}

bool Array::isPacked() const {
  return count() == 0 || Reader(*this).isPacked();
}

int64_t checkSize(DType type, const Dims &dims) {
  // The system would grant more than it has, and end the process later.
  static const int64_t kMemory =
      sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  std::optional<int64_t> size = rt::checkedByteSize(type, dims);
  if (!size || *size > kMemory)
    fail("a tensor of {0} does not fit in memory", rt::toString(dims));
  return *size;
}

rt::Tensor allocate(DType type, Dims dims) {
  int64_t size = checkSize(type, dims);
  return {type, std::move(dims), std::vector<std::byte>(size)};
}

template <typename T>
static Array makeVector(ArrayRef<T> values, DType from, DType to) {
  rt::Tensor tensor = allocate(to, {std::ssize(values)});
  rt::convertElements(from, values.data(), to, tensor.data.data(),
                      std::ssize(values));
  return tensor;
}

Array makeInts(ArrayRef<int64_t> values) {
  return makeVector(values, DType::I64, DType::I64);
}
Array makeReals(ArrayRef<double> values, DType type) {
  return makeVector(values, DType::F64, type);
}
Array makeScalar(double value, DType type) {
  return pickSlice(makeReals(value, type), 0, 0);
}

template <typename T>
static std::vector<T> readVector(const Array &array, DType type) {
  std::vector<T> values(array.count());
  rt::convertElements(array.type, pack(array).data, type, values.data(),
                      array.count());
  return values;
}

Dims readInts(const Array &array) {
  return readVector<int64_t>(array, DType::I64);
}
std::vector<double> readReals(const Array &array) {
  return readVector<double>(array, DType::F64);
}
int64_t readInt(const Array &array, StringRef what) {
  if (array.count() != 1)
    fail("its {0} must be one value, but is {1}", what,
         rt::toString(array.dims));
  return readInts(array).front();
}

TensorRef toTensor(const Array &array) {
  if (array.owner && array.owner->dims == array.dims &&
      array.owner->data.data() == array.data && array.isPacked())
    return array.owner;
  auto tensor = std::make_shared<rt::Tensor>(allocate(array.type, array.dims));
  Reader reader(array);
  rt::cpu::parallelFor(
      array.count(), std::ssize(tensor->data), [&](int64_t begin, int64_t end) {
        reader.copy(begin, end - begin, &tensor->data[begin * array.width()]);
      });
  return tensor;
}

Array pack(const Array &array) {
  if (!array.isPacked())
    return toTensor(array);
  Array packed = array;
  packed.strides = getRowMajorStrides(array.dims);
  return packed;
}

Array convert(const Array &array, DType type) {
  if (array.type == type)
    return array;
  rt::Tensor result = allocate(type, array.dims);
  rt::convertElements(array.type, pack(array).data, type, result.data.data(),
                      array.count());
  return result;
}

Array reshape(const Array &array, Dims dims) {
  if (array.dims == dims)
    return array;
  Array result = pack(array);
  result.strides = getRowMajorStrides(dims);
  result.dims = std::move(dims);
  return result;
}

Array broadcast(Array array, ArrayRef<int64_t> dims) {
  array.strides = broadcastStrides(array.dims, array.strides, dims.size());
  array.dims = dims;
  return array;
}

Array transpose(const Array &array, ArrayRef<int64_t> order) {
  Array result = array;
  for (auto [to, from] : llvm::enumerate(order)) {
    result.dims[to] = array.dims[from];
    result.strides[to] = array.strides[from];
  }
  return result;
}

Array slice(Array array, int64_t axis, int64_t start, int64_t count,
            int64_t step) {
  array.dims[axis] = count;
  if (array.count() > 0)
    array.data += start * array.strides[axis] * array.width();
  array.strides[axis] *= step;
  return array;
}

Array insertAxis(Array array, int64_t axis) {
  array.dims.insert(array.dims.begin() + axis, 1);
  array.strides.insert(array.strides.begin() + axis, 0);
  return array;
}

Array moveAxis(Array array, int64_t from, int64_t to) {
  for (Dims *list : {&array.dims, &array.strides}) {
    int64_t moved = (*list)[from];
    list->erase(list->begin() + from);
    list->insert(list->begin() + to, moved);
  }
  return array;
}

Array pickSlice(const Array &array, int64_t axis, int64_t position) {
  Array result = slice(array, axis, position, 1);
  result.dims.erase(result.dims.begin() + axis);
  result.strides.erase(result.strides.begin() + axis);
  return result;
}

Dims broadcastDims(ArrayRef<int64_t> a, ArrayRef<int64_t> b) {
  Dims result = a.size() >= b.size() ? a : b;
  for (auto [size, x, y] :
       llvm::zip(llvm::reverse(result), llvm::reverse(a), llvm::reverse(b))) {
    if (x != y && x != 1 && y != 1)
      fail("it cannot broadcast {0} with {1}", rt::toString(a.vec()),
           rt::toString(b.vec()));
    size = x == 1 ? y : x;
  }
  return result;
}

Array concatenate(ArrayRef<Array> parts, int64_t axis) {
  Dims dims = parts.front().dims;
  int64_t length = 0;
  for (const Array &part : parts) {
    if (part.dims.size() == dims.size())
      length += dims[axis] = part.dims[axis];
    if (part.dims != dims || part.type != parts.front().type)
      fail("it cannot join {0} and {1} along axis {2}",
           rt::toString(parts.front().dims), rt::toString(part.dims), axis);
  }
  dims[axis] = length;
  rt::Tensor result = allocate(parts.front().type, dims);
  int64_t outer = rt::elementCount(std::span(dims).first(axis)), offset = 0;
  for (const Array &part : parts) {
    if (part.count() == 0)
      continue;
    Reader reader(part);
    int64_t run = part.count() / outer, step = std::ssize(result.data) / outer;
    for (int64_t i = 0; i < outer; ++i)
      reader.copy(i * run, run, &result.data[i * step + offset]);
    offset += run * part.width();
  }
  return result;
}

Array gather(const Array &array, int64_t axis, ArrayRef<int64_t> positions) {
  int64_t size = array.dims[axis];
  auto checked = llvm::map_to_vector(
      positions, [&](int64_t each) { return checkPosition(each, size); });
  Dims dims = array.dims;
  dims[axis] = std::ssize(positions);
  rt::Tensor result = allocate(array.type, dims);
  int64_t run = rt::elementCount(std::span(dims).subspan(axis + 1));
  Reader reader(array);
  std::byte *to = result.data.data(), *end = to + result.data.size();
  for (int64_t outer = 0; to != end; ++outer)
    for (int64_t position : checked) {
      reader.copy((outer * size + position) * run, run, to);
      to += run * array.width();
    }
  return result;
}

Reader::Reader(const Array &array) : data(array.data), width(array.width()) {
  for (int64_t axis = array.rank(); axis-- > 0;) {
    int64_t size = array.dims[axis], stride = array.strides[axis];
    if (size == 1)
      continue;
    if (!axes.empty() && stride == axes.back().size * axes.back().stride)
      axes.back().size *= size;
    else
      axes.push_back({size, stride});
  }
  if (axes.empty())
    axes.push_back({1, 1});
}

int64_t Reader::locate(int64_t position) const {
  int64_t offset = 0;
  for (const Axis &axis : ArrayRef(axes).drop_back()) {
    offset += position % axis.size * axis.stride;
    position /= axis.size;
  }
  return offset + position * axes.back().stride;
}

template <typename T>
void Reader::copyAs(int64_t first, int64_t count, std::byte *to) const {
  auto *out = reinterpret_cast<T *>(to);
  auto [size, stride] = axes.front();
  for (int64_t end = first + count, column = first % size; first < end;
       column = 0) {
    const T *in = reinterpret_cast<const T *>(data) + locate(first);
    int64_t run = std::min(size - column, end - first);
    if (stride == 1)
      std::copy_n(in, run, out);
    else if (stride == 0)
      std::fill_n(out, run, *in);
    else
      for (int64_t i = 0; i < run; ++i)
        out[i] = in[i * stride];
    out += run;
    first += run;
  }
}

void Reader::copy(int64_t first, int64_t count, std::byte *to) const {
  if (count == 0)
    return;
  if (isPacked())
    std::memcpy(to, data + first * width, count * width);
  else if (width == 1)
    copyAs<uint8_t>(first, count, to);
  else if (width == 2)
    copyAs<uint16_t>(first, count, to);
  else if (width == 4)
    copyAs<uint32_t>(first, count, to);
  else
    copyAs<uint64_t>(first, count, to);
}

const std::byte *Reader::read(int64_t first, int64_t count,
                              std::byte *buffer) const {
  auto [size, stride] = axes.front();
  if (count > 0 && stride == 1 && first % size + count <= size)
    return data + locate(first) * width;
  copy(first, count, buffer);
  return buffer;
}

} // namespace amp::exec
