#include "Diagnostics.h"

#include "amp/Driver/Driver.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Unicode.h"

using namespace mlir;
using namespace amp;

std::string amp::makePrintable(StringRef text) {
  std::string shown;
  for (const llvm::UTF8 *at = text.bytes_begin(); at != text.bytes_end();) {
    const llvm::UTF8 *end = at;
    llvm::UTF32 point = 0;
    if (llvm::convertUTF8Sequence(&end, text.bytes_end(), &point,
                                  llvm::strictConversion) ==
            llvm::conversionOK &&
        llvm::sys::unicode::isPrintable(static_cast<int>(point)))
      shown.append(std::exchange(at, end), end);
    else
      shown += "\\x" + llvm::toHex(*at++, /*LowerCase=*/true);
  }
  return shown;
}

Location amp::locateFile(MLIRContext &context, StringRef path) {
  return FileLineColLoc::get(&context, path, 0, 0);
}

Diagnostics::Diagnostics(MLIRContext &context, std::string modelPath)
    : modelPath(std::move(modelPath)),
      handler(&context,
              [this](Diagnostic &diagnostic) { handle(diagnostic); }) {
  context.printOpOnDiagnostic(false);
}

void Diagnostics::handle(Diagnostic &diagnostic) {
  DiagnosticSeverity severity = diagnostic.getSeverity();
  Message message{severity == DiagnosticSeverity::Error     ? "error"
                  : severity == DiagnosticSeverity::Warning ? "warning"
                                                            : "remark"};
  message.text = diagnostic.str();
  Location location = diagnostic.getLocation();
  if (auto named = dyn_cast<NameLoc>(location)) {
    message.node = named.getName().str();
    // The ops' own verifiers do not say which node they mean.
    if (!StringRef(message.text).contains(message.node))
      message.text = "node '" + message.node + "': " + message.text;
  }
  std::string &place = message.place = modelPath;
  if (auto file = location->findInstanceOf<FileLineColLoc>()) {
    place = file.getFilename().str();
    for (unsigned number : {file.getLine(), file.getColumn()})
      if (number && file.getLine())
        place += ":" + std::to_string(number);
  }

  llvm::errs() << makePrintable(place + ": " + message.severity + ": " +
                                message.text) +
                      "\n";
  for (Diagnostic &note : diagnostic.getNotes()) {
    const std::string &text = message.notes.emplace_back(note.str());
    llvm::errs() << (text.starts_with("help:") ? "  " : "  note: ") +
                        makePrintable(text) + "\n";
  }
  messages.push_back(std::move(message));
}
