// Judges a converted model on samples, and says what is wrong with it.
#pragma once

#include "Measure/Judge.h"

namespace amp::measure {

/// Prints each output's error, and records the verdict in the job's findings.
void announceScore(Job &job, const SampleSet &samples, const Score &score);
/// Starts the error that says how the score's worst output missed.
mlir::InFlightDiagnostic reportMiss(Job &job, const SampleSet &samples,
                                    const Score &score);

/// --verify. `pins` are those that calibration gave `model`.
ExitStatus verifyModel(Workbench &bench, const Judge &judge,
                       const Variant &model, const SampleSet &samples,
                       const Pins &pins);

/// Names what still rounds in `widest`, which got `score` though every op that
/// may be widened is, and says what to do about it.
void explainFloor(Workbench &bench, const Variant &widest, const Score &score,
                  mlir::InFlightDiagnostic &error);

} // namespace amp::measure
