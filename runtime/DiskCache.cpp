// An entry is a checksum, the build's id, the key's length, the key and the
// value. It holds its whole key, so two that share a file name only miss.
#include "amp/Runtime/DiskCache.h"

#include "Guard.h"
#include "Plan/FileIo.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>
#include <vector>

namespace fs = std::filesystem;

namespace amp::rt {
namespace {

/// Each has its share of the capacity, so that a store lists only one.
constexpr uint64_t kShards = 16;
constexpr size_t kDigestSize = 16;
/// What the smallest file takes on a disk.
constexpr uint64_t kBlockBytes = 4096;
constexpr std::string_view kEntryPrefix = "amp-";

std::string digestOf(std::string_view bytes) {
  std::string text(kDigestSize, '0');
  uint64_t hash = std::hash<std::string_view>()(bytes);
  for (size_t i = 0; i < kDigestSize; ++i, hash >>= 4)
    text[i] = "0123456789abcdef"[hash & 15];
  return text;
}

/// The notes of the file that holds this code, its build id among them.
int findOwnNotes(dl_phdr_info *object, size_t, void *notes) {
  auto here = reinterpret_cast<ElfW(Addr)>(&findOwnNotes) - object->dlpi_addr;
  std::span segments(object->dlpi_phdr, object->dlpi_phnum);
  if (std::ranges::none_of(segments, [&](const auto &segment) {
        return segment.p_type == PT_LOAD &&
               here - segment.p_vaddr < segment.p_memsz;
      }))
    return 0;
  for (const auto &segment : segments)
    if (segment.p_type == PT_NOTE)
      static_cast<std::string *>(notes)->append(
          // NOLINTNEXTLINE(performance-no-int-to-ptr)
          reinterpret_cast<const char *>(object->dlpi_addr + segment.p_vaddr),
          segment.p_memsz);
  return 1;
}

std::string headerOf(std::string_view key) {
  static const std::string kBuild = [] {
    std::string notes;
    dl_iterate_phdr(findOwnNotes, &notes);
    return digestOf(notes);
  }();
  return kBuild + std::to_string(key.size()) + "\n" + std::string(key);
}

/// An entry may be machine code, so nobody else may have written it.
bool isPrivate(const fs::path &path, mode_t kind) {
  struct stat found = {};
  return lstat(path.c_str(), &found) == 0 && (found.st_mode & S_IFMT) == kind &&
         (found.st_uid == geteuid() || found.st_uid == 0) &&
         (found.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

/// A crashed writer's file counts as an entry, and so goes in its turn.
void evict(const fs::path &shard, uint64_t capacity) {
  std::vector<std::tuple<fs::file_time_type, uint64_t, fs::path>> entries;
  for (const fs::directory_entry &entry : fs::directory_iterator(shard)) {
    std::error_code gone;
    uint64_t size = entry.file_size(gone);
    if (!gone && entry.path().filename().string().starts_with(kEntryPrefix))
      entries.emplace_back(entry.last_write_time(gone),
                           std::max(size, kBlockBytes), entry.path());
  }
  std::ranges::sort(entries, std::greater<>());
  uint64_t kept = 0;
  for (const auto &[time, size, path] : entries) {
    kept += size;
    if (std::error_code ignored; kept > capacity)
      fs::remove(path, ignored);
  }
}

std::string_view readVariable(const char *name) {
  const char *value = std::getenv(name);
  return value ? value : "";
}

} // namespace

DiskCache DiskCache::fromEnvironment() {
  uint32_t megabytes = 512;
  std::string_view given = readVariable("AMP_CACHE_MB");
  std::from_chars(given.begin(), given.end(), megabytes);
  fs::path folder = readVariable("AMP_CACHE_DIR");
  if (fs::path base = readVariable("XDG_CACHE_HOME");
      folder.empty() && base.is_absolute())
    folder = base / "amp-opt/plans";
  if (fs::path home = readVariable("HOME");
      folder.empty() && home.is_absolute())
    folder = home / ".cache/amp-opt/plans";
  return {folder, folder.empty() ? 0 : uint64_t{megabytes} << 20};
}

fs::path DiskCache::locate(std::string_view key) const {
  std::string name = digestOf(headerOf(key));
  return folder / name.substr(0, 1) / (std::string(kEntryPrefix) + name);
}

std::optional<std::string> DiskCache::find(std::string_view key) const {
  fs::path path = locate(key);
  if (capacity == 0 || !isPrivate(path.parent_path(), S_IFDIR) ||
      !isPrivate(path, S_IFREG))
    return std::nullopt;
  Expected<std::string> entry = guard([&] { return readFile(path); });
  if (!entry.ok() || entry->size() < kDigestSize)
    return std::nullopt;
  std::string_view body = std::string_view(*entry).substr(kDigestSize);
  std::string header = headerOf(key);
  if (!entry->starts_with(digestOf(body)) || !body.starts_with(header))
    return std::nullopt;
  std::error_code readOnly;
  fs::last_write_time(path, fs::file_time_type::clock::now(), readOnly);
  return std::string(body.substr(header.size()));
}

void DiskCache::store(std::string_view key, std::string_view value) const {
  if (capacity == 0 || key.size() + value.size() > capacity / kShards)
    return;
  (void)guard([&] {
    fs::path path = locate(key), shard = path.parent_path();
    fs::create_directories(folder);
    mkdir(shard.c_str(), S_IRWXU | S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH);
    std::string temporary = path.string() + ".XXXXXX";
    int file = isPrivate(shard, S_IFDIR) ? mkstemp(temporary.data()) : -1;
    if (file < 0)
      return Status();
    fchmod(file, S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH);
    close(file);
    std::string body = headerOf(key) + std::string(value);
    std::string checksum = digestOf(body);
    std::array<std::string_view, 2> pieces = {checksum, body};
    if (!writeFile(temporary, pieces).ok() ||
        rename(temporary.c_str(), path.c_str()) != 0)
      unlink(temporary.c_str());
    evict(shard, capacity / kShards);
    return Status();
  });
}

} // namespace amp::rt
