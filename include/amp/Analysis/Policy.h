// The four lists, and the user's changes to them.
#pragma once

#include "amp/Analysis/NameMatching.h"
#include "mlir/IR/Operation.h"
#include "llvm/ADT/StringMap.h"

#include <map>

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
  /// Op types or nodes to take off every list.
  std::vector<std::string> unlist;
  /// For messages: where each pattern that no flag gave is from, such as
  /// "policy.json:7".
  std::map<std::string, std::string> origins;
};

/// Each list with its patterns in `options`, in the order that settles ties.
template <typename Options>
auto getLists(Options &options) {
  return std::array{std::pair{List::Allow, &options.allow},
                    std::pair{List::Infer, &options.infer},
                    std::pair{List::Clear, &options.clear},
                    std::pair{List::None, &options.unlist},
                    std::pair{List::Deny, &options.deny}};
}
/// The flag, less its dashes, and the policy key that move ops to a list.
llvm::StringRef getListKey(List list);

/// The compute capability in "sm_90", if it is one that is supported.
std::optional<int> parseTarget(llvm::StringRef text);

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
    /// Where the pattern is from, unless a flag gave it.
    llvm::StringRef origin;

    /// "--deny 'Gemm'", or "the deny entry 'Gemm' (policy.json:7)".
    std::string describe() const;
  };
  /// An exact name wins over a glob, and then a node over an op type.
  Entry lookup(mlir::Operation *op) const;

  /// Warns of each of the user's patterns that matches no op under `root`,
  /// with the nearest names.
  void warnOfUnmatched(mlir::Operation *root) const;

private:
  struct Rule : Entry {
    NamePattern matcher;
    /// 0 if it does not match; more for a closer match.
    int match(mlir::Operation *op) const;
  };

  mlir::Type low;
  llvm::StringMap<List> defaults;
  std::vector<Rule> rules;
};

} // namespace amp
