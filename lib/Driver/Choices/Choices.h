// What a user or the data chose, as flags, a policy file or a model hold it.
#pragma once

#include "Choices/JsonTree.h"
#include "amp/Analysis/Policy.h"
#include "mlir/IR/BuiltinOps.h"

namespace amp {

inline constexpr int kPolicyVersion = 1;

struct Pin {
  /// A name or a glob, and which of its matches is meant, if not all.
  std::string node;
  std::optional<unsigned> index;
  /// "f32", "f16" or "bf16".
  std::string type;
  std::string reason;
  /// For messages, such as "policy.json:7".
  std::string origin;
};

/// What is left out stays as it was.
struct Choices {
  /// Only its lists and their origins count.
  PolicyOptions lists;
  std::vector<Pin> pins;
  std::vector<std::string> lowIo;
  std::optional<bool> listsOnly;
  std::optional<std::string> dtype;
  std::optional<int> sm;
  std::optional<double> minLowShare;
  /// An empty name is for the outputs that no other names.
  std::vector<std::pair<std::string, double>> tolerances;
};

/// `getOrigin` says where a line is, for later messages.
mlir::FailureOr<Choices>
readChoices(llvm::StringRef json, LineReporter report,
            llvm::function_ref<std::string(unsigned)> getOrigin);
/// The same choices always give the same text.
std::string writeChoices(const Choices &choices);

/// Choices as they fall on one module's ops.
struct Resolution {
  /// Only its lists and their origins count.
  PolicyOptions lists;
  struct Pinned {
    mlir::Type type;
    std::string reason;
  };
  llvm::DenseMap<mlir::Operation *, Pinned> pins;
  /// The pinned ops that a later layer has moved to a list instead.
  std::vector<mlir::Operation *> released;
  std::vector<const Pin *> unmatched;
};

/// For each op, a later layer wins over an earlier. The pins that an earlier
/// run left on the ops count with the first layer.
Resolution resolve(llvm::ArrayRef<Choices> layers, mlir::ModuleOp module);

/// The ops that a pin can name, in the order that its index counts.
std::vector<mlir::Operation *> getPinnableOps(mlir::ModuleOp module);
/// A pin for each op that a policy or samples pinned, which names it alone.
std::vector<Pin> collectPins(mlir::ModuleOp module);
/// The lists, less the patterns that match no op.
PolicyOptions dropUnmatched(const PolicyOptions &lists, mlir::ModuleOp module);

} // namespace amp
