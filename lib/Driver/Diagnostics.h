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

class Diagnostics {
public:
  /// A diagnostic whose location names no file is about `modelPath`. Unless it
  /// `prints`, it keeps the text that would have gone to stderr.
  Diagnostics(mlir::MLIRContext &context, std::string modelPath, bool prints);

  /// Where the job says all else, such as its summary.
  llvm::raw_ostream &getStream() const { return stream; }
  /// Adds a line under a diagnostic. It is a note unless it begins "help:".
  void addNote(llvm::StringRef text) const;

  llvm::ArrayRef<Message> getMessages() const { return messages; }
  bool hasShapeError() const;
  /// Gives the text that was kept, and forgets the messages.
  std::string takeText();

private:
  void handle(mlir::Diagnostic &diagnostic);

  std::string modelPath, keptText;
  std::vector<Message> messages;
  llvm::raw_string_ostream keeper{keptText};
  llvm::raw_ostream &stream;
  bool hasColours;
  mlir::ScopedDiagnosticHandler handler;
};

/// The location of a whole file.
mlir::Location locateFile(mlir::MLIRContext &context, llvm::StringRef path);

} // namespace amp
