#include "Diagnostics.h"

#include "amp/Analysis/ShapeErrorMark.h"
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

namespace {
/// Writes messages as lines of text.
struct Formatter {
  std::string paint(const std::string &text, StringRef style) const {
    return hasColours ? ("\x1b[" + style + "m" + text + "\x1b[0m").str() : text;
  }

  std::string formatNote(StringRef text) const {
    bool isHelp = text.consume_front("help: ");
    return "  " + (isHelp ? paint("help:", kGreen) : paint("note:", kCyan)) +
           " " + makePrintable(text) + "\n";
  }

  std::string formatSource(const std::optional<SourceLine> &source,
                           const std::string &indent) const {
    if (!source)
      return "";
    return indent + paint("-->", kBlue) + " " +
           makePrintable(source->toString()) + "\n";
  }

  std::string format(const Message &message) const {
    StringRef style = message.severity == "error"     ? kRed
                      : message.severity == "warning" ? kYellow
                                                      : kBlue;
    std::string text = paint(makePrintable(message.place) + ":", kBold) + " " +
                       paint(message.severity + ":", style) + " " +
                       paint(makePrintable(message.text), kBold) + "\n" +
                       formatSource(message.source, "  ");
    for (auto [note, source] : llvm::zip(message.notes, message.noteSources))
      text += formatNote(note) + formatSource(source, "    ");
    return text;
  }

  bool hasColours = false;
};
} // namespace

static bool wantsColours() {
  const char *refused = std::getenv("NO_COLOR");
  return (!refused || !*refused) && llvm::errs().has_colors();
}

Diagnostics::Diagnostics(MLIRContext &context, std::string modelPath,
                         bool prints)
    : modelPath(std::move(modelPath)),
      stream(prints ? static_cast<raw_ostream &>(llvm::errs()) : keeper),
      hasColours(prints && wantsColours()),
      handler(&context,
              [this](Diagnostic &diagnostic) { handle(diagnostic); }) {
  context.printOpOnDiagnostic(false);
}

void Diagnostics::addNote(StringRef text) const {
  stream << Formatter{hasColours}.formatNote(text);
}

bool Diagnostics::hasShapeError() const {
  return llvm::any_of(messages, std::mem_fn(&Message::isShapeError));
}

std::string Diagnostics::takeText() {
  messages.clear();
  return std::exchange(keptText, {});
}

void Diagnostics::handle(Diagnostic &diagnostic) {
  DiagnosticSeverity severity = diagnostic.getSeverity();
  Message message{severity == DiagnosticSeverity::Error     ? "error"
                  : severity == DiagnosticSeverity::Warning ? "warning"
                                                            : "remark"};
  message.text = diagnostic.str();
  message.isShapeError = isShapeError(diagnostic);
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

  for (Diagnostic &note : diagnostic.getNotes()) {
    message.notes.push_back(note.str());
    std::optional<SourceLine> source = getSourceLine(note.getLocation());
    if (source == message.source ||
        llvm::is_contained(message.noteSources, source))
      source.reset();
    message.noteSources.push_back(std::move(source));
  }
  stream << Formatter{hasColours}.format(message);
  messages.push_back(std::move(message));
}
