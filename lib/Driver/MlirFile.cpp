#include "MlirFile.h"

#include "Diagnostics.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace amp;

/// MLIR's parser recurses at each bracket, until the stack ends. A region takes
/// up to two, so this is twice what the deepest imported model needs.
static constexpr int kMostOpenBrackets = 1024;

/// The offset of the first bracket that is over the limit, or npos.
static size_t findExcessBracket(StringRef text) {
  int open = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    char letter = text[at];
    if (letter == '"') {
      for (++at; at < text.size() && text[at] != '"'; ++at)
        at += text[at] == '\\';
    } else if (text.substr(at).starts_with("//")) {
      at = std::min(text.find_first_of("\r\n", at), text.size());
    } else if (text.substr(at).starts_with("->") ||
               text.substr(at).starts_with(">=") ||
               text.substr(at).starts_with("<=")) {
      ++at;
    } else if (StringRef("([{<").contains(letter)) {
      if (++open > kMostOpenBrackets)
        return at;
    } else if (StringRef(")]}>").contains(letter)) {
      --open;
    }
  }
  return StringRef::npos;
}

OwningOpRef<ModuleOp> amp::readMlir(MLIRContext &context, StringRef path) {
  auto buffer = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!buffer) {
    emitError(locateFile(context, path))
        << "cannot read it: " << buffer.getError().message();
    return nullptr;
  }
  StringRef text = isBytecode(**buffer) ? "" : (*buffer)->getBuffer();
  if (size_t at = findExcessBracket(text); at != StringRef::npos) {
    unsigned line = text.take_front(at).count('\n') + 1;
    emitError(FileLineColLoc::get(&context, path, line, 0))
        << "its brackets nest over the limit of " << kMostOpenBrackets;
    return nullptr;
  }
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(std::move(*buffer), SMLoc());
  return parseSourceFile<ModuleOp>(sources, &context);
}
