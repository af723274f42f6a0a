#include "Traceback.h"

using namespace mlir;
using namespace amp;

/// Python's form, outermost first: `File "net.py", line 3, in forward`, and
/// then the line's text.
static std::vector<SourceLine> parseTraceback(StringRef text) {
  std::vector<SourceLine> frames;
  bool awaitsCode = false;
  for (StringRef line : llvm::split(text, '\n')) {
    line = line.trim();
    bool isFrame = line.consume_front("File \"");
    auto [file, rest] = line.rsplit("\", line ");
    unsigned number = 0;
    if (!isFrame && awaitsCode)
      frames.back().code = line;
    awaitsCode = isFrame && !rest.consumeInteger(10, number);
    if (awaitsCode)
      frames.push_back({file.str(), number});
  }
  std::ranges::reverse(frames);
  return frames;
}

/// TorchScript's form, innermost first: `net.py(3): forward`.
static std::vector<SourceLine> parseTrace(StringRef text) {
  std::vector<SourceLine> frames;
  for (StringRef line : llvm::split(text, '\n')) {
    auto [place, function] = line.trim().split("): ");
    auto [file, digits] = place.rsplit('(');
    unsigned number = 0;
    if (!function.empty() && !digits.getAsInteger(10, number))
      frames.push_back({file.str(), number});
  }
  return frames;
}

std::optional<SourceLine> amp::findOwnFrame(StringRef text) {
  std::vector<SourceLine> frames =
      text.contains("File \"") ? parseTraceback(text) : parseTrace(text);
  if (frames.empty())
    return std::nullopt;
  auto own = llvm::find_if(frames, [](const SourceLine &frame) {
    std::string path = frame.file;
    std::ranges::replace(path, '\\', '/');
    return !StringRef(path).contains("-packages/torch/") &&
           !path.starts_with('<') && !path.starts_with("torch/");
  });
  return own == frames.end() ? frames.front() : *own;
}
