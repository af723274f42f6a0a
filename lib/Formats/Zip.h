// What .npz and .pt2 archives both need of libzip.
#pragma once

#include <memory>
#include <string>
#include <zip.h>

namespace amp {

struct ZipDeleter {
  void operator()(zip_t *archive) const { zip_discard(archive); }
  void operator()(zip_file_t *file) const { zip_fclose(file); }
  void operator()(zip_source_t *source) const { zip_source_free(source); }
};
template <typename Handle>
using ZipOwned = std::unique_ptr<Handle, ZipDeleter>;

/// The words for the code that zip_open gives.
inline std::string describeZipError(int code) {
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  std::string text = zip_error_strerror(&error);
  zip_error_fini(&error);
  return text;
}

/// Adds an uncompressed entry, and takes `source` even if it fails.
inline bool addZipEntry(zip_t *archive, const std::string &name,
                        zip_source_t *source) {
  // A fixed date, the first that zip can hold, makes equal data equal files.
  constexpr zip_uint16_t kFirstDate = 1 << 5 | 1;
  zip_int64_t index =
      zip_file_add(archive, name.c_str(), source, ZIP_FL_ENC_GUESS);
  if (index < 0)
    zip_source_free(source);
  return index >= 0 &&
         zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0 &&
         zip_file_set_dostime(archive, index, 0, kFirstDate, 0) == 0;
}

/// Writes the archive and frees it. After a failure it is still there to ask.
inline bool closeZip(ZipOwned<zip_t> &archive) {
  zip_t *closing = archive.release();
  if (zip_close(closing) == 0)
    return true;
  archive.reset(closing);
  return false;
}

} // namespace amp
