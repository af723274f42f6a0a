// The stored tensors: raw files, and the two indexes that describe them.
#pragma once

#include "Program.h"

namespace amp::torch {

/// Its order is that of the `state_dict`.
using Index = nlohmann::ordered_json;

class Weights {
public:
  explicit Weights(Archive &archive);
  ~Weights();

  /// Null if it is pickled, or of a type that the dialect cannot hold.
  mlir::ElementsAttr read(const std::string &key, const Variable &variable);
  /// Gives these tensors other types. Tensors that share a file go on sharing
  /// one if they are given the same type, or if nothing reads them.
  void convert(const std::map<std::string, mlir::ElementsAttr> &converted);
  /// The type that a tensor is stored in.
  std::optional<int64_t> getDtype(const std::string &key) const;
  /// Empty if the tensor is not stored.
  std::string getFile(const std::string &key) const;

private:
  struct Entry {
    Index *json;
    std::string folder, file;
    bool isRead = false;
    /// It is all of its file, in order.
    bool isWhole = false;
  };
  void convertFile(ArrayRef<std::string> keys,
                   const std::map<std::string, mlir::ElementsAttr> &converted);

  Archive &archive;
  std::map<std::string, std::unique_ptr<Index>> indexes;
  std::map<std::string, Entry> entries;
  double expandedBytes = 0;
};

} // namespace amp::torch
