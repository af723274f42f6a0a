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

static constexpr StringLiteral kBold = "1", kRed = "1;31", kGreen = "1;32",
                               kYellow = "1;33", kBlue = "1;34", kCyan = "1;36";

static std::string paint(const std::string &text, StringRef style) {
  static const bool kHasColours = [] {
    const char *refused = std::getenv("NO_COLOR");
    return (!refused || !*refused) && llvm::errs().has_colors();
  }();
  return kHasColours ? ("\x1b[" + style + "m" + text + "\x1b[0m").str() : text;
}

void amp::printNote(StringRef text) {
  bool isHelp = text.consume_front("help: ");
  llvm::errs() << "  " +
                      (isHelp ? paint("help:", kGreen)
                              : paint("note:", kCyan)) +
                      " " + makePrintable(text) + "\n";
}

static void printSource(const std::optional<SourceLine> &source,
                        const std::string &indent) {
  if (source)
    llvm::errs() << indent + paint("-->", kBlue) + " " +
                        makePrintable(
                            source->file + ":" + std::to_string(source->line) +
                            (source->code.empty() ? "" : ": ") + source->code) +
                        "\n";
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
  message.source = getSourceLine(location);
  std::string &place = message.place = modelPath;
  if (auto file = location->findInstanceOf<FileLineColLoc>();
      file && !message.source) {
    place = file.getFilename().str();
    for (unsigned number : {file.getLine(), file.getColumn()})
      if (number && file.getLine())
        place += ":" + std::to_string(number);
  }

  llvm::errs() << paint(makePrintable(place) + ":", kBold) + " " +
                      paint(message.severity + ":",
                            severity == DiagnosticSeverity::Error     ? kRed
                            : severity == DiagnosticSeverity::Warning ? kYellow
                                                                      : kBlue) +
                      " " + paint(makePrintable(message.text), kBold) + "\n";
  printSource(message.source, "  ");
  for (Diagnostic &note : diagnostic.getNotes()) {
    printNote(message.notes.emplace_back(note.str()));
    std::optional<SourceLine> source = getSourceLine(note.getLocation());
    if (source == message.source ||
        llvm::is_contained(message.noteSources, source))
      source.reset();
    printSource(message.noteSources.emplace_back(std::move(source)), "    ");
  }
  messages.push_back(std::move(message));
}
