// How a NAME that the user gives picks among a model's names.
#pragma once

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/GlobPattern.h"

namespace amp {

/// A name or a glob. The text must outlive it, and need not be a valid glob:
/// a node may be called "add[0".
class NamePattern {
public:
  explicit NamePattern(llvm::StringRef text);

  /// Ordered by closeness.
  enum class Match : uint8_t { None, Glob, Exact };
  Match match(llvm::StringRef name) const;

private:
  llvm::StringRef text;
  std::optional<llvm::GlobPattern> glob;
};

/// The indices of the names that equal `pattern`, or if there are none, of
/// those that it matches as a glob.
llvm::SmallVector<unsigned> matchNames(llvm::StringRef pattern,
                                       llvm::ArrayRef<std::string> names);

/// TensorFlow calls a node's first output "x" and "x:0" alike.
inline llvm::StringRef dropFirstPort(llvm::StringRef name) {
  name.consume_back(":0");
  return name;
}

/// Up to `most` distinct names that a name or glob may have meant, nearest
/// first. It is empty only if `names` is.
llvm::SmallVector<std::string>
findNearestNames(llvm::StringRef pattern, llvm::ArrayRef<std::string> names,
                 size_t most = 3);

/// Attaches "help: the nearest names are 'a', 'b' and 'c'", if there are any.
void suggestNearestNames(mlir::InFlightDiagnostic &diagnostic,
                         llvm::StringRef pattern,
                         llvm::ArrayRef<std::string> names);

} // namespace amp
