// A .pt2 file is a zip archive whose entries share one folder.
#pragma once

#include "mlir/Support/LLVM.h"

#include <map>
#include <stdexcept>

struct zip;

namespace amp::torch {

/// What is wrong with the file. It is caught, and reported, in File.cpp.
struct Malformed : std::runtime_error {
  explicit Malformed(const llvm::Twine &text) : runtime_error(text.str()) {}
};

/// Shared, since constants alias them.
using Bytes = std::shared_ptr<const std::string>;

/// Entries go by their names inside the folder.
class Archive {
public:
  explicit Archive(llvm::StringRef path);

  std::vector<std::string> list() const;
  bool has(const std::string &name) const { return entries.contains(name); }
  Bytes read(const std::string &name);
  void set(const std::string &name, std::string bytes);
  void remove(const std::string &name) { entries.erase(name); }

  /// Entries are stored uncompressed, as PyTorch stores them.
  void write(llvm::raw_ostream &stream);

private:
  struct Entry {
    std::optional<uint64_t> index;
    Bytes bytes;
  };
  std::shared_ptr<zip> file;
  std::string folder;
  uint64_t mostBytes = 0;
  std::map<std::string, Entry> entries;
};

} // namespace amp::torch
