// What the summary, --explain and the reports say of a job.
#pragma once

#include "amp/Analysis/PaintLog.h"
#include "amp/Analysis/Summary.h"
#include "amp/Dialect/Names.h"
#include "amp/Driver/Driver.h"
#include "amp/Passes/KeptAnalyses.h"

namespace amp {

class Job;

/// A copy of the module's graph and decisions, since compiling a plan rewrites
/// the module.
struct Outcome {
  /// An index into `nodes`.
  using Index = unsigned;
  /// A Cast is between float types; any other cast is a Conversion.
  enum class Kind : uint8_t { Op, Cast, Conversion, Constant, Input, Output };

  /// What pinned an op: an attribute written in its IR; a policy, or the
  /// choices saved in the model; or this job's samples.
  enum class Pinner : uint8_t { None, Attribute, Policy, Samples };

  struct Node {
    Kind kind = Kind::Op;
    std::string name, op, list, type, reason;
    /// Null for inputs and outputs. It may be gone once a plan is compiled.
    mlir::Operation *source = nullptr;
    /// For an op, if the source format has them: its results' names, and the
    /// scopes that its exporter noted.
    llvm::SmallVector<std::string, 1> tensors;
    std::string scope;
    std::optional<SourceLine> line;
    /// The float type that it works in, if any.
    FloatSet precision = 0;
    /// It has no schema, so nothing may change its types.
    bool isUndescribed = false;
    Pinner pinner = Pinner::None;

    /// Absent unless the default pipeline painted it.
    std::optional<Ground> ground;
    llvm::StringRef hazard;
    std::optional<Index> cause;
    Interval bounds;

    /// Of its first result. A comparison works in a float type, and gives i1.
    std::string gives, shape;
    /// For a cast: the type that it reads.
    std::string from;
    /// The bytes are those of its results, and for a cast of its operand too.
    double flops = 0, bytes = 0;
    llvm::SmallVector<Index, 2> inputs, users;
    /// The control-flow op whose body holds it, and that body's name.
    std::optional<Index> owner;
    llvm::StringRef body;

    bool isLow() const { return (precision & (kF16 | kBF16)) != 0; }
    bool isWide() const { return precision && !isLow(); }
  };

  Summary summary;
  /// In the model's order.
  std::vector<Node> nodes;
  /// Of the results of every op and cast.
  double tensorBytes = 0;
  /// The default pipeline ran, or would have had no type to choose.
  bool isPainted = true;

  auto getOps() const {
    return llvm::make_filter_range(
        nodes, [](const Node &node) { return node.kind == Kind::Op; });
  }
  /// The node, then its cause, and so on to the root.
  llvm::SmallVector<const Node *> getCauses(const Node &node) const;
};

/// Unless a report or an explanation is asked for, it has only what the summary
/// needs: the ops without their edges, shapes, bytes or lines, and of the low
/// ones only an example of each kind. `known` may have the sizes in some
/// functions.
Outcome recordOutcome(const Job &job,
                      const SizesByFunction &known = SizesByFunction());
bool needsWholeOutcome(const Job &job);

void printSummary(const Job &job);
/// What a clean check has shown.
void printProof(const Job &job);
/// Answers each --explain.
mlir::LogicalResult printExplanations(Job &job);
/// In the format that the report's name asks for.
void writeReport(const Job &job, ExitStatus status, llvm::StringRef path,
                 llvm::raw_ostream &os);

} // namespace amp
