// Writes zip archives, with whatever names the parts have.

#include "Support/Fuzz.h"

#include <zlib.h>

/// Appends numbers, each in as many bytes as it is paired with.
static void put(std::string &to,
                std::initializer_list<std::pair<uint64_t, int>> fields) {
  for (auto [value, width] : fields)
    for (int i = 0; i < width; ++i)
      to += static_cast<char>(value >> 8 * i);
}

std::string amp::fuzz::makeZip(const Parts &parts, std::string_view folder) {
  if (parts.front().name.empty())
    return parts.front().bytes;
  std::string archive, directory;
  for (const auto &[own, bytes] : parts) {
    std::string name = std::string(folder) + own, common;
    uLong crc =
        crc32_z(0, reinterpret_cast<const Bytef *>(bytes.data()), bytes.size());
    // Version 2.0, no flags, stored, and dated the start of 1980.
    put(common, {{20, 2}, {0, 4}, {0, 2}, {33, 2}, {crc, 4}});
    put(common,
        {{bytes.size(), 4}, {bytes.size(), 4}, {name.size(), 2}, {0, 2}});
    directory.append("PK\1\2\24", 6).append(common);
    put(directory, {{0, 6}, {0, 4}, {archive.size(), 4}});
    directory += name;
    archive.append("PK\3\4").append(common).append(name).append(bytes);
  }
  size_t start = archive.size();
  archive.append(directory).append("PK\5\6");
  put(archive, {{0, 4}, {parts.size(), 2}, {parts.size(), 2}});
  put(archive, {{directory.size(), 4}, {start, 4}, {0, 2}});
  return archive;
}
