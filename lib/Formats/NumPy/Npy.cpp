#include "Npy.h"

#include "NpyHeader.h"
#include "amp/Formats/NumPy.h"
#include "amp/Runtime/StrayFiles.h"
#include "amp/Support/Limits.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <utility>

namespace amp::numpy {
namespace {

using rt::Expected;
using rt::Status;
using Bytes = std::vector<std::byte>;

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
/// NumPy pads a header so that the elements start on this boundary.
constexpr size_t kDataAlignment = 64;
/// Far more than the most axes need.
constexpr uint32_t kLongestHeader = 1 << 20;

/// A header can claim any size, so memory only grows as data really arrives.
Expected<Bytes> readExactly(const ByteSource &source, size_t size,
                            const std::string &what) {
  constexpr size_t kFirstPiece = size_t{1} << 20;
  Bytes bytes;
  while (bytes.size() < size) {
    size_t have = bytes.size();
    size_t piece = std::min(size - have, std::max(have, kFirstPiece));
    bytes.reserve(have + piece);
    bytes.resize(have + piece);
    Expected<size_t> got = source(bytes.data() + have, piece);
    AMP_TRY(got.status());
    if (*got < piece)
      return Status::error("it is truncated: " + what + " needs " +
                           std::to_string(size) + " bytes, but only " +
                           std::to_string(have + *got) + " are there");
  }
  return bytes;
}

Status readMagic(const ByteSource &source) {
  std::array<char, kMagic.size()> bytes = {};
  Expected<size_t> got = source(bytes.data(), bytes.size());
  AMP_TRY(got.status());
  std::string_view start(bytes.data(), *got);
  if (start.empty())
    return Status::error("it is empty");
  if (start.starts_with("PK"))
    return Status::error("it is a .npz archive, not a .npy file");
  if (start == kMagic)
    return {};
  std::string head(rt::kTellingBytes, '\0');
  AMP_TRY(source(head.data(), head.size()).status());
  return Status::error(
      rt::explainStrayBytes(head.insert(0, start), "it is not a .npy file"));
}

Expected<Header> readHeader(const ByteSource &source) {
  AMP_TRY(readMagic(source));
  Expected<Bytes> version = readExactly(source, 2, "the version");
  AMP_TRY(version.status());
  int major = std::to_integer<int>(version->front());
  if (major < 1 || major > 3)
    return Status::error("it has the unknown .npy version " +
                         std::to_string(major));
  Expected<Bytes> lengthBytes =
      readExactly(source, major == 1 ? 2 : 4, "the header's length");
  AMP_TRY(lengthBytes.status());
  uint32_t length = 0;
  std::memcpy(&length, lengthBytes->data(), lengthBytes->size());
  if (length > kLongestHeader)
    return Status::error("its header is over the limit of 1 MiB");
  Expected<Bytes> text = readExactly(source, length, "the header");
  AMP_TRY(text.status());
  return parseHeader(
      {reinterpret_cast<const char *>(text->data()), text->size()});
}

Bytes toRowMajor(const Bytes &source, const rt::Dims &dims, int64_t width) {
  rt::Dims strides(dims.size()), index(dims.size());
  int64_t stride = width;
  for (size_t axis = dims.size(); axis-- > 0; stride *= dims[axis])
    strides[axis] = stride;
  Bytes result(source.size());
  int64_t to = 0;
  for (int64_t from = 0; from < std::ssize(source); from += width) {
    std::memcpy(&result[to], &source[from], width);
    // In Fortran order the first index runs fastest.
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      to += strides[axis];
      if (++index[axis] < dims[axis])
        break;
      to -= strides[axis] * std::exchange(index[axis], 0);
    }
  }
  return result;
}

void normalise(const Header &header, Bytes &data) {
  int64_t width = rt::byteWidth(header.type);
  if (header.bigEndian)
    for (auto element = data.begin(); element != data.end(); element += width)
      std::reverse(element, element + width);
  if (header.type == rt::DType::Bool)
    for (std::byte &flag : data)
      flag = std::byte{flag != std::byte{0}};
  if (header.fortranOrder && !data.empty())
    data = toRowMajor(data, header.dims, width);
}

Expected<rt::Tensor> readTensor(const ByteSource &source, bool *isOtherKind) {
  Expected<Header> header = readHeader(source);
  AMP_TRY(header.status());
  if (!header->refusal.empty()) {
    if (isOtherKind)
      *isOtherKind = true;
    return Status::error(header->refusal);
  }
  if (std::string excess = limits::findExcess(header->dims); !excess.empty())
    return Status::error("its shape " + excess);
  std::string shape = "shape " + rt::toString(header->dims);
  Expected<Bytes> data = readExactly(
      source, rt::elementCount(header->dims) * rt::byteWidth(header->type),
      shape);
  AMP_TRY(data.status());
  // Reaching the end is also what makes an archive compare its checksum.
  char extra = 0;
  Expected<size_t> more = source(&extra, 1);
  AMP_TRY(more.status());
  if (*more > 0)
    return Status::error("it holds more data than its " + shape + " needs");
  normalise(*header, *data);
  return rt::Tensor{header->type, header->dims, std::move(*data)};
}

struct CloseFile {
  void operator()(FILE *file) const { std::fclose(file); }
};

} // namespace

Expected<rt::Tensor> readArray(const ByteSource &source, bool *isOtherKind) {
  try {
    return readTensor(source, isOtherKind);
  } catch (const std::bad_alloc &) {
    return Status::error("it does not fit in memory");
  }
}

std::string makePreamble(rt::DType type, const rt::Dims &dims) {
  std::string header = printHeader(type, dims);
  // Version 1 counts the header in two bytes, and version 2 in four.
  bool isLong = header.size() + kDataAlignment > UINT16_MAX;
  size_t lengthBytes = isLong ? 4 : 2;
  size_t used = kMagic.size() + 2 + lengthBytes + header.size() + 1;
  header.append((kDataAlignment - used % kDataAlignment) % kDataAlignment, ' ');
  header += '\n';

  std::string preamble(kMagic);
  preamble += {isLong ? '\2' : '\1', '\0'};
  for (size_t i = 0; i < lengthBytes; ++i)
    preamble += static_cast<char>(header.size() >> (8 * i));
  return preamble + header;
}

} // namespace amp::numpy

amp::rt::Expected<amp::rt::Tensor>
amp::readNpy(const std::filesystem::path &path) {
  std::string context = "cannot read '" + path.string() + "'";
  std::unique_ptr<FILE, numpy::CloseFile> file(std::fopen(path.c_str(), "rb"));
  if (!file)
    return rt::Status::error(std::strerror(errno)).within(context);
  auto tensor = numpy::readArray(
      [&](void *destination, size_t size) -> rt::Expected<size_t> {
        size_t got = std::fread(destination, 1, size, file.get());
        if (std::ferror(file.get()))
          return rt::Status::error(std::strerror(errno));
        return got;
      });
  AMP_TRY(tensor.status().within(context));
  return tensor;
}
