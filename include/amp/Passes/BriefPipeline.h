// The pipeline, for a job that shows no reason for an op that goes low.
#pragma once

#include "amp/Passes/Passes.h"

namespace amp {

/// buildMixedPrecisionPipeline, but only wide ops get an `amp.reason`. Reasons
/// name other ops, so each one costs its op a dictionary of its own.
void buildBriefPipeline(mlir::OpPassManager &manager,
                        const PolicyOptions &options, PaintLog *log);
std::unique_ptr<mlir::Pass> createBriefPaintPass(const PolicyOptions &options,
                                                 PaintLog *log);

} // namespace amp
