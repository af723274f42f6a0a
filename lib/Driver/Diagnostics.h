// Prints diagnostics, and keeps them for the report.
#pragma once

#include "amp/Dialect/Names.h"
#include "mlir/IR/Diagnostics.h"

namespace amp {

struct Message {
  /// "error", "warning" or "remark".
  std::string severity;
  std::string node, text;
  std::vector<std::string> notes;
  /// The file that it is about, with the line and column where they are known.
  std::string place;
  /// The lines that made the node, and those that each note is about.
  std::optional<SourceLine> source;
  std::vector<std::optional<SourceLine>> noteSources;
  bool isShapeError = false;
};

/// The lines that are printed for a message, without colours.
std::string toText(const Message &message);

class Diagnostics {
public:
  /// A diagnostic whose location names no file is about `modelPath`.
  Diagnostics(mlir::MLIRContext &context, std::string modelPath);

  llvm::ArrayRef<Message> getMessages() const { return messages; }
  std::vector<Message> takeMessages() { return std::exchange(messages, {}); }
  /// Keeps later diagnostics without printing them, as a library must.
  void silence() { prints = false; }

private:
  void handle(mlir::Diagnostic &diagnostic);

  std::string modelPath;
  std::vector<Message> messages;
  bool prints = true;
  mlir::ScopedDiagnosticHandler handler;
};

/// Prints a line under a diagnostic. It is a note unless it begins "help:".
void printNote(llvm::StringRef text);

/// The location of a whole file.
mlir::Location locateFile(mlir::MLIRContext &context, llvm::StringRef path);

} // namespace amp
