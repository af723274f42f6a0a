// Outputs that appear whole or not at all, and never replace an input.
#pragma once

#include "HiddenFolder.h"
#include "mlir/IR/MLIRContext.h"
#include "llvm/Support/raw_ostream.h"

namespace amp {

/// Each output is written beside its place, and moved there by `commit`. What
/// is not committed is removed. Every failure is reported.
class OutputFiles {
public:
  /// See HiddenFolder for `catchesSignals`.
  OutputFiles(mlir::MLIRContext &context, bool catchesSignals)
      : context(context), catchesSignals(catchesSignals) {}
  ~OutputFiles() { discard(); }

  /// Both fail if a file would be read and written, or written twice. Calling
  /// them early refuses such a command before any work.
  mlir::LogicalResult declareInput(llvm::StringRef path);
  mlir::LogicalResult declareOutput(llvm::StringRef path);
  mlir::LogicalResult declareOutput(llvm::StringRef path, bool isFolder);

  /// Whether either has failed. Then not even a report is safe to write.
  bool hasRefused() const { return refused; }

  /// A device or a pipe is written in place: renaming would replace it.
  static bool isStream(llvm::StringRef path);

  /// "-" is stdout.
  llvm::raw_ostream *open(llvm::StringRef path);
  /// A temporary file or folder, for a writer that wants a path.
  std::optional<std::string> stageFile(llvm::StringRef path);
  std::optional<std::string> stageFolder(llvm::StringRef path);

  /// Moves all of them into place, or none. It closes the streams.
  mlir::LogicalResult commit();
  void discard();

private:
  struct Staged {
    std::string path, destination, temporary;
    /// Holds `temporary`, and whatever a writer puts beside that. A device or a
    /// pipe has neither.
    std::unique_ptr<HiddenFolder> folder;
    std::unique_ptr<llvm::raw_fd_ostream> stream;
    /// Where the earlier output has gone, once it has.
    std::string earlier;
    bool isPlaced = false;

    std::error_code close();
    std::error_code place();
    std::error_code takeBack();
  };

  mlir::LogicalResult fail(llvm::StringRef path, const llvm::Twine &cause);
  mlir::LogicalResult refuse(llvm::StringRef path, const llvm::Twine &cause) {
    refused = true;
    return fail(path, cause);
  }
  /// Null after reporting why not.
  Staged *stage(llvm::StringRef path);

  mlir::MLIRContext &context;
  std::vector<std::string> inputs, outputs;
  std::vector<Staged> staged;
  bool catchesSignals, refused = false;
};

} // namespace amp
