// Prints diagnostics, and keeps them for the report.
#pragma once

#include "mlir/IR/Diagnostics.h"

namespace amp {

struct Message {
  /// "error", "warning" or "remark".
  std::string severity;
  std::string node, text;
  std::vector<std::string> notes;
  /// The file that it is about, with the line and column where they are known.
  std::string place;
};

class Diagnostics {
public:
  /// A diagnostic whose location names no file is about `modelPath`.
  Diagnostics(mlir::MLIRContext &context, std::string modelPath);

  llvm::ArrayRef<Message> getMessages() const { return messages; }

private:
  void handle(mlir::Diagnostic &diagnostic);

  std::string modelPath;
  std::vector<Message> messages;
  mlir::ScopedDiagnosticHandler handler;
};

/// The location of a whole file.
mlir::Location locateFile(mlir::MLIRContext &context, llvm::StringRef path);

} // namespace amp
