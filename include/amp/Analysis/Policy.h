// The four lists, and the user's changes to them.
#pragma once

#include "mlir/IR/Operation.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/GlobPattern.h"

namespace amp {

/// Where ops share a slot, the later list here prevails.
enum class List : uint8_t { Clear, Infer, Allow, None, Deny };
llvm::StringRef toString(List list);

struct PolicyOptions {
  /// "f16" or "bf16".
  std::string dtype = "f16";
  /// Op types or nodes to move to each list, by name or by glob.
  std::vector<std::string> allow, infer, clear, deny;
  /// Paint by the lists alone: no guards, no cost model.
  bool listsOnly = false;
  /// The compute capability to cost for, such as 90, or 0 for none.
  int sm = 0;
};

/// Why the options make no sense, or nothing.
std::optional<std::string> findFault(const PolicyOptions &options);

class Policy {
public:
  /// The options must have no fault, and outlive the policy.
  Policy(const PolicyOptions &options, mlir::MLIRContext *context);

  mlir::Type getLowType() const { return low; }

  struct Entry {
    List list = List::None;
    /// The user's pattern that put the op there, if one did.
    llvm::StringRef pattern;
  };
  /// An exact name wins over a glob, and then a node over an op type.
  Entry lookup(mlir::Operation *op) const;

  /// Warns of each of the user's patterns that matches no op under `root`.
  void warnOfUnmatched(mlir::Operation *root) const;

private:
  struct Rule : Entry {
    std::optional<llvm::GlobPattern> glob;
    /// 0 if it does not match; more for a closer match.
    int match(mlir::Operation *op) const;
  };

  mlir::Type low;
  llvm::StringMap<List> defaults;
  std::vector<Rule> rules;
};

} // namespace amp
