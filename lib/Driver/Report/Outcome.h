// What the summary, --explain and the reports say of a job.
#pragma once

#include "amp/Analysis/Summary.h"
#include "amp/Driver/Driver.h"

namespace amp {

class Job;

/// The module as it stood after the passes. Compiling a plan rewrites it.
struct Outcome {
  struct Decision {
    std::string name, op, list, type, reason;
    /// Its FLOPs count against the share that went low.
    bool isWideContraction = false;
  };
  Summary summary;
  std::vector<Decision> decisions;
};

Outcome recordOutcome(const Job &job);

void printSummary(const Job &job);
/// Answers each --explain.
mlir::LogicalResult printExplanations(Job &job);
/// In the format that the report's name asks for.
void writeReport(const Job &job, ExitStatus status, llvm::raw_ostream &os);

} // namespace amp
