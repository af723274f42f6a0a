#include "ExternalData.h"

#include "amp/Runtime/StrayFiles.h"

#include <fstream>

using namespace mlir;
using namespace amp;
using namespace amp::onnx_format;
using onnx::TensorProto;
namespace fs = std::filesystem;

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
