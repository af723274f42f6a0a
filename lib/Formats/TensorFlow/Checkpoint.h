// Reads tensors from a checkpoint: an index, which is a LevelDB table, and
// shards of raw data.
#pragma once

#include "Messages.h"
#include "llvm/Support/MemoryBuffer.h"

namespace amp::tf {

class Checkpoint {
public:
  /// `prefix` lacks the ".index". Failures are reported.
  static FailureOr<Checkpoint> open(std::string prefix,
                                    mlir::MLIRContext *context);

  /// Null for a tensor that is stored in slices or has no plain elements.
  FailureOr<mlir::ElementsAttr> read(StringRef key, StringRef name);

private:
  mlir::InFlightDiagnostic error(StringRef path) const;

  std::string prefix;
  mlir::MLIRContext *context = nullptr;
  llvm::StringMap<std::string> entries;
  CheckpointHeader header;
};

} // namespace amp::tf
