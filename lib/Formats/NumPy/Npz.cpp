// A .npz file is a zip archive of .npy files.
#include "../Zip.h"
#include "Npy.h"
#include "amp/Formats/NumPy.h"
#include "amp/Runtime/StrayFiles.h"

#include <array>
#include <deque>
#include <fstream>
#include <set>

namespace amp {
namespace {

using rt::Expected;
using rt::Status;

constexpr std::string_view kSuffix = ".npy";

using Archive = ZipOwned<zip_t>;

Expected<Archive> openArchive(const std::filesystem::path &path, int flags) {
  int code = 0;
  if (zip_t *archive = zip_open(path.c_str(), flags, &code))
    return Archive(archive);
  return Status::error(describeZipError(code));
}

/// Says what a file is when it does not even start as an archive does.
Status checkSignature(const std::filesystem::path &path) {
  std::error_code error;
  uintmax_t size = std::filesystem::file_size(path, error);
  if (error)
    return Status::error(error.message());
  if (size == 0)
    return Status::error("it is empty");
  std::string start(6, '\0');
  std::ifstream file(path, std::ios::binary);
  if (!file)
    return Status::error(std::generic_category().message(errno));
  file.read(start.data(), std::ssize(start));
  if (start == "\x93NUMPY")
    return Status::error("it is a .npy file, not a .npz archive");
  return start.starts_with("PK") ? Status()
                                 : Status::error(rt::explainStrayFile(
                                       path, "it is not a .npz archive"));
}

Expected<rt::Tensor> readEntry(zip_t *archive, zip_int64_t index,
                               bool &isOtherKind) {
  ZipOwned<zip_file_t> file(zip_fopen_index(archive, index, 0));
  if (!file)
    return Status::error(zip_strerror(archive));
  return numpy::readArray(
      [&](void *destination, size_t size) -> Expected<size_t> {
        size_t total = 0;
        // libzip returns what it has read before it reports a failure.
        while (total < size) {
          zip_int64_t got =
              zip_fread(file.get(), static_cast<char *>(destination) + total,
                        size - total);
          if (got < 0)
            return Status::error(zip_file_strerror(file.get()))
                .within("it is damaged");
          if (got == 0)
            break;
          total += got;
        }
        return total;
      },
      &isOtherKind);
}

Expected<std::vector<NamedTensor>>
readArchive(const std::filesystem::path &path, Refusals *refusals) {
  AMP_TRY(checkSignature(path));
  Expected<Archive> opened = openArchive(path, ZIP_RDONLY);
  AMP_TRY(opened.status().within("it is truncated or damaged"));
  zip_t *archive = opened->get();

  std::vector<NamedTensor> arrays;
  std::set<std::string> names;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive, 0); ++i) {
    const char *entry = zip_get_name(archive, i, ZIP_FL_ENC_GUESS);
    if (!entry)
      return Status::error(zip_strerror(archive));
    std::string name = entry;
    if (name.ends_with('/'))
      continue;
    if (name.ends_with(kSuffix))
      name.resize(name.size() - kSuffix.size());
    if (!names.insert(name).second)
      return Status::error("two arrays are called '" + name + "'");
    bool isOtherKind = false;
    Expected<rt::Tensor> tensor = readEntry(archive, i, isOtherKind);
    if (isOtherKind && refusals) {
      refusals->emplace(name, tensor.status().message());
      continue;
    }
    AMP_TRY(tensor.status().within("array '" + name + "'"));
    arrays.push_back({std::move(name), std::move(*tensor)});
  }
  return arrays;
}

/// libzip reads `preamble` and `tensor` only when the archive is closed.
Status addEntry(zip_t *archive, const std::string &name, std::string &preamble,
                const rt::Tensor &tensor) {
  std::array<zip_buffer_fragment_t, 2> pieces = {
      {{reinterpret_cast<zip_uint8_t *>(preamble.data()), preamble.size()},
       {reinterpret_cast<zip_uint8_t *>(
            const_cast<std::byte *>(tensor.data.data())),
        tensor.data.size()}}};
  zip_source_t *source = zip_source_buffer_fragment(
      archive, pieces.data(), tensor.data.empty() ? 1 : 2, 0);
  if (!source)
    return Status::error(zip_strerror(archive));
  if (addZipEntry(archive, name + std::string(kSuffix), source))
    return {};
  return Status::error(zip_error_code_zip(zip_get_error(archive)) ==
                               ZIP_ER_EXISTS
                           ? "another array has the same name"
                           : zip_strerror(archive));
}

Status writeArchive(const std::filesystem::path &path,
                    std::span<const NamedTensor> arrays) {
  std::deque<std::string> preambles;
  std::deque<rt::Tensor> widened;
  Expected<Archive> archive = openArchive(path, ZIP_CREATE | ZIP_TRUNCATE);
  AMP_TRY(archive.status());
  zip_set_archive_flag(archive->get(),
                       ZIP_AFL_CREATE_OR_KEEP_FILE_FOR_EMPTY_ARCHIVE, 1);
  for (const auto &[name, given] : arrays) {
    std::string context = "array '" + name + "'";
    if (rt::checkedByteSize(given.type, given.dims) != std::ssize(given.data))
      return Status::error("its data does not fit its shape").within(context);
    const rt::Tensor &tensor =
        given.type == rt::DType::BF16
            ? widened.emplace_back(rt::convert(given, rt::DType::F32))
            : given;
    preambles.push_back(numpy::makePreamble(tensor.type, tensor.dims));
    AMP_TRY(addEntry(archive->get(), name, preambles.back(), tensor)
                .within(context));
  }
  return closeZip(*archive) ? Status()
                            : Status::error(zip_strerror(archive->get()));
}

} // namespace

Expected<std::vector<NamedTensor>> readNpz(const std::filesystem::path &path,
                                           Refusals *refusals) {
  Expected<std::vector<NamedTensor>> arrays = readArchive(path, refusals);
  AMP_TRY(arrays.status().within("cannot read '" + path.string() + "'"));
  return arrays;
}

Status writeNpz(const std::filesystem::path &path,
                std::span<const NamedTensor> arrays) {
  return writeArchive(path, arrays)
      .within("cannot write '" + path.string() + "'");
}

} // namespace amp
