#include "ExternalData.h"

#include "amp/Runtime/StrayFiles.h"

#include <fstream>

using namespace mlir;
using namespace amp;
using namespace amp::onnx_format;
using onnx::TensorProto;
namespace fs = std::filesystem;

static constexpr size_t kSmallestExternal = 1024;
static constexpr size_t kAlignment = 64;
static constexpr size_t kBufferBytes = size_t{16} << 20;

static bool liesOutside(const TensorProto &tensor) {
  return tensor.data_location() == TensorProto::EXTERNAL;
}

/// A link may not lead out of the model's folder either, or a model could copy
/// any file into its conversion. In a Hugging Face cache the model is a link
/// too, and both lead into the repository's `blobs`.
static bool belongsTo(const fs::path &model, const fs::path &data) {
  std::error_code ignored;
  auto real = [&](const fs::path &path) {
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  };
  fs::path folder = real(fs::absolute(model, ignored).parent_path());
  std::vector<fs::path> homes = {folder, real(model).parent_path()};
  for (fs::path above = folder; above.has_relative_path();
       above = above.parent_path())
    if (above.filename() == "snapshots")
      homes.push_back(above.parent_path() / "blobs");
  return llvm::any_of(homes, [target = real(data)](const fs::path &home) {
    return !home.empty() &&
           std::ranges::mismatch(home, target).in1 == home.end();
  });
}

FailureOr<uint64_t> ExternalData::measure(const std::string &path,
                                          ErrorFn error) {
  if (auto known = fileSizes.find(path); known != fileSizes.end())
    return known->second;
  std::error_code problem;
  uint64_t size = fs::file_size(path, problem);
  if (problem)
    return error() << "is stored in '" << path << "': " << problem.message();
  if (!belongsTo(modelPath, path))
    return error() << "is stored in '" << path
                   << "', a link that leads out of the model's folder; copy "
                      "the file there, or put the model beside the file";
  std::array<char, 32> head{};
  std::ifstream file(path, std::ios::binary);
  if (!file)
    return error() << "cannot be read from '" << path << "'";
  file.read(head.data(), head.size());
  if (StringRef(head.data(), head.size())
          .starts_with("version https://git-lfs"))
    return error() << "is stored in '" << path
                   << "', which is a Git LFS pointer; run 'git lfs pull'";
  return fileSizes[path] = size;
}

FailureOr<ExternalData::Place> ExternalData::locate(const TensorProto &tensor) {
  auto error = [&] {
    return emitError(UnknownLoc::get(context))
           << "the tensor '" << tensor.name() << "' ";
  };
  fs::path location;
  std::optional<uint64_t> length;
  uint64_t offset = 0;
  for (const auto &entry : tensor.external_data()) {
    StringRef value = entry.value();
    if (entry.key() == "location" && !value.contains('\0'))
      location = fs::path(entry.value()).lexically_normal();
    else if ((entry.key() == "offset" && value.getAsInteger(10, offset)) ||
             (entry.key() == "length" &&
              value.getAsInteger(10, length.emplace())))
      return error() << "has the " << entry.key() << " '" << value << "'";
  }
  if (location.empty() || location.is_absolute() || *location.begin() == "..")
    return error() << "is stored at '" << location.string()
                   << "', which is not inside the model's folder";
  FailureOr<RankedTensorType> type = importTensorType(tensor, context, error);
  if (failed(type))
    return failure();
  std::optional<uint64_t> size = countRawBytes(tensor);
  if (!size)
    return error() << "holds strings, which cannot be external";

  std::string path = modelPath.parent_path() / location;
  FailureOr<uint64_t> end = measure(path, error);
  if (failed(end))
    return failure();
  if (offset > *end || length.value_or(*size) > *end - offset) {
    std::string stray = rt::explainStrayFile(path, "");
    return error() << "lies beyond the end of '" << path << "', which has "
                   << *end << " bytes" << (stray.empty() ? "" : ": ") << stray;
  }
  if (length.value_or(*size) != *size)
    return error() << "holds " << length.value_or(0) << " bytes, but " << *type
                   << " needs " << *size;
  return Place{path, offset, *size};
}

ConstantReader ExternalData::getReader(Place place) {
  // A model may have more files than a process may hold open.
  return [self = shared_from_this(),
          place = std::move(place)](size_t offset, MutableArrayRef<char> room) {
    std::ifstream file(place.path, std::ios::binary);
    if (!file.seekg(std::streamoff(place.offset + offset))
             .read(room.data(), std::streamsize(room.size()))) {
      std::ranges::fill(room, 0);
      std::scoped_lock lock(self->mutex);
      if (self->firstFault.empty())
        self->firstFault = place.path;
    }
    return room;
  };
}

LogicalResult ExternalData::checkReads() {
  if (firstFault.empty())
    return success();
  return emitError(UnknownLoc::get(context))
         << "cannot read '" << firstFault
         << "' to its end; it may have changed since it was opened";
}

LogicalResult ExternalData::open(onnx::ModelProto &model) {
  bool isSound = true;
  forEachTensor(model, [&](TensorProto &tensor) {
    if (!isSound || !liesOutside(tensor))
      return;
    FailureOr<Place> place = locate(tensor);
    isSound = succeeded(place);
    if (!isSound || place->size >= kSmallestExternal)
      return;
    std::string &bytes = *tensor.mutable_raw_data();
    bytes.resize(place->size);
    readInParallel(getReader(*place), 0, {bytes.data(), bytes.size()});
    tensor.clear_external_data();
    tensor.clear_data_location();
  });
  return success(isSound);
}

std::vector<std::string> ExternalData::listFiles() const {
  std::vector<std::string> paths;
  paths.reserve(fileSizes.size());
  for (const auto &file : fileSizes)
    paths.push_back(file.first);
  return paths;
}

static void setPlace(TensorProto &tensor, uint64_t offset, uint64_t size) {
  tensor.set_data_location(TensorProto::EXTERNAL);
  tensor.clear_external_data();
  // Until `finish`, an empty location marks a tensor that has been written.
  for (const auto &[key, value] : {std::pair{"location", std::string()},
                                   {"offset", std::to_string(offset)},
                                   {"length", std::to_string(size)}}) {
    onnx::StringStringEntryProto *entry = tensor.add_external_data();
    entry->set_key(key);
    entry->set_value(value);
  }
}

static bool isWritten(const TensorProto &tensor) {
  return llvm::none_of(tensor.external_data(), [](const auto &entry) {
    return entry.key() == "location" && !entry.value().empty();
  });
}

uint64_t TensorWriter::append(const ConstantReader &read, uint64_t size) {
  data->write_zeros(llvm::alignTo(data->tell(), kAlignment) - data->tell());
  uint64_t start = data->tell();
  buffer.resize(std::clamp<size_t>(size, buffer.size(), kBufferBytes));
  for (uint64_t done = 0; done < size; done += buffer.size()) {
    auto piece = MutableArrayRef(buffer).take_front(size - done);
    readInParallel(read, done, piece);
    data->write(piece.data(), piece.size());
    countAsDone(*source.getContext(), piece.size());
  }
  return start;
}

uint64_t TensorWriter::appendOnce(const Source &key, const ConstantReader &read,
                                  uint64_t size) {
  auto [entry, isNew] = written.try_emplace(key);
  if (isNew)
    entry->second = append(read, size);
  return entry->second;
}

void TensorWriter::store(ElementsAttr elements, TensorProto &tensor) {
  uint64_t size =
      elements.getNumElements() * getByteWidth(elements.getElementType());
  if (!data || size < kSmallestExternal ||
      (tensor.has_data_type() && !liesOutside(tensor))) {
    exportTensor(elements, tensor);
    return countAsDone(*source.getContext(), size);
  }
  FailureOr<ExternalData::Place> place = failure();
  if (liesOutside(tensor) &&
      importElement(tensor.data_type(), source.getContext()).isF32() &&
      isLow(elements.getElementType()))
    place = source.locate(tensor);
  ConstantReader read = amp::getReader(elements);
  uint64_t offset =
      failed(place)
          ? append(read, size)
          : appendOnce({*place, exportElement(elements.getElementType())}, read,
                       size);
  resetTensor(elements.getShapedType(), tensor);
  setPlace(tensor, offset, size);
}

LogicalResult TensorWriter::finish(onnx::ModelProto &model,
                                   StringRef location) {
  if (!data)
    return success();
  bool isSound = true, overflows = model.ByteSizeLong() > INT_MAX;

  forEachTensor(model, [&](TensorProto &tensor) {
    if (overflows && tensor.raw_data().size() >= kSmallestExternal) {
      std::string bytes = std::move(*tensor.mutable_raw_data());
      tensor.clear_raw_data();
      auto read = [&](size_t offset, MutableArrayRef<char> room) {
        return ArrayRef(bytes.data() + offset, room.size());
      };
      setPlace(tensor, append(read, bytes.size()), bytes.size());
    }
    if (!isSound || !liesOutside(tensor))
      return;
    if (!isWritten(tensor)) {
      FailureOr<ExternalData::Place> place = source.locate(tensor);
      isSound = succeeded(place);
      if (!isSound)
        return;
      setPlace(tensor,
               appendOnce({*place, TensorProto::UNDEFINED},
                          source.getReader(*place), place->size),
               place->size);
    }
    tensor.mutable_external_data(0)->set_value(location.str());
  });
  return success(isSound && succeeded(source.checkReads()));
}
