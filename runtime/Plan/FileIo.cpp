#include "Plan/FileIo.h"

#include <cerrno>
#include <cstring>
#include <fstream>

namespace amp::rt {

Expected<std::string> readFile(const std::filesystem::path &path) {
  std::string context = "cannot read '" + path.string() + "': ";
  std::error_code error;
  uintmax_t size = std::filesystem::file_size(path, error);
  if (error)
    return Status::error(context + error.message());
  std::ifstream file(path, std::ios::binary);
  if (!file)
    return Status::error(context + std::strerror(errno));
  std::string bytes(size, '\0');
  if (!file.read(bytes.data(), std::ssize(bytes)))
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
