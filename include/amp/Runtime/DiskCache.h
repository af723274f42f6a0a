// What is slow to make and cheap to keep: machine code, and tuning results.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace amp::rt {

/// A folder of entries, which processes may share. Nothing here fails: what
/// cannot be read is absent, and what cannot be written is dropped.
class DiskCache {
public:
  /// A capacity of 0 turns it off.
  DiskCache(std::filesystem::path folder, uint64_t capacity)
      : folder(std::move(folder)), capacity(capacity) {}
  /// As AMP_CACHE_DIR and AMP_CACHE_MB say.
  static DiskCache fromEnvironment();

  /// What this same build stored under `key`, which may be any bytes.
  std::optional<std::string> find(std::string_view key) const;
  /// Evicts the entries that were used longest ago, to stay within capacity.
  void store(std::string_view key, std::string_view value) const;

private:
  std::filesystem::path locate(std::string_view key) const;

  std::filesystem::path folder;
  uint64_t capacity;
};

} // namespace amp::rt
