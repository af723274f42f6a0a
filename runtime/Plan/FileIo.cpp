#include "Plan/FileIo.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>

namespace amp::rt {

Expected<std::string> readFile(const std::filesystem::path &path) {
  std::string context = "cannot read '" + path.string() + "': ";
  std::error_code error;
  // Only a regular file has a size, and opening a pipe would block.
  (void)std::filesystem::file_size(path, error);
  if (error)
    return Status::error(context + error.message());
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  if (!file)
    return Status::error(context + std::strerror(errno));
  // The size of what was opened, since the path may have been replaced.
  std::string bytes(std::max<std::streamoff>(file.tellg(), 0), '\0');
  if (!file.seekg(0).read(bytes.data(), std::ssize(bytes)))
    return Status::error(context + "it ended early");
  return bytes;
}

Status writeFile(const std::filesystem::path &path,
                 std::span<const std::string_view> pieces) {
  std::ofstream file(path, std::ios::binary);
  for (std::string_view piece : pieces)
    file << piece;
  // A full disk may only show when the last block is flushed.
  file.close();
  if (!file)
    return Status::error("cannot write '" + path.string() +
                         "': " + std::strerror(errno));
  return {};
}

} // namespace amp::rt
