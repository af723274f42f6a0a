// Reads the stack traces in a graph's debug information.

#include "Model.h"

using namespace mlir;

namespace amp::tf {

static bool isFramework(std::string path) {
  std::ranges::replace(path, '\\', '/');
  return path.starts_with('<') ||
         llvm::any_of(std::array{"-packages/tensorflow/", "-packages/keras/",
                                 "-packages/tf_keras/"},
                      [&](const char *folder) {
                        return StringRef(path).contains(folder);
                      });
}

llvm::StringMap<SourceLine> findSourceLines(const DebugInfo &info) {
  std::map<uint64_t, const DebugInfo::Frame *> frames;
  std::map<uint64_t, const DebugInfo::Trace *> traces;
  for (const auto &entry : info.frames_by_id())
    frames[entry.key()] = &entry.value();
  for (const auto &entry : info.traces_by_id())
    traces[entry.key()] = &entry.value();

  llvm::StringMap<SourceLine> lines;
  // A trace starts at its outermost frame, so the last of the user's wins.
  auto add = [&](StringRef key, const DebugInfo::Trace &trace) {
    auto visit = [&](const DebugInfo::Frame *frame) {
      if (!frame || frame->file_index() < 0 ||
          frame->file_index() >= info.files_size() || frame->line() < 1)
        return;
      StringRef file = info.files(frame->file_index());
      if (!isFramework(file.str()))
        lines[key.contains('@') ? key.str() : (key + "@").str()] = {
            file.str(), static_cast<unsigned>(frame->line()),
            StringRef(frame->code()).trim().str()};
    };
    for (const DebugInfo::Frame &frame : trace.file_line_cols())
      visit(&frame);
    for (uint64_t id : trace.frame_id())
      visit(frames[id]);
  };
  for (const auto &entry : info.traces())
    add(entry.key(), entry.value());
  for (const auto &entry : info.name_to_trace_id())
    if (const DebugInfo::Trace *trace = traces[entry.value()])
      add(entry.key(), *trace);
  return lines;
}

} // namespace amp::tf
