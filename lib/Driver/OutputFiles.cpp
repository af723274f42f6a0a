#include "OutputFiles.h"

#include "Diagnostics.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Signals.h"

#include <cstdio>
#include <fcntl.h>
#include <filesystem>

using namespace mlir;
using namespace amp;
namespace fs = std::filesystem;

/// Follows links, so that writing through one keeps it.
static fs::path resolve(StringRef path) {
  std::error_code problem;
  fs::path real =
      fs::weakly_canonical(fs::absolute(path.str(), problem), problem);
  if (problem)
    return path.str();
  return real.has_filename() ? real : real.parent_path();
}

bool OutputFiles::isStream(StringRef path) {
  std::error_code ignored;
  return path == "-" || fs::is_other(path.str(), ignored);
}

/// Whether writing `output` would replace `other`, or a folder that holds it.
static bool replaces(StringRef output, StringRef other) {
  std::error_code ignored;
  std::string a = resolve(output), b = resolve(other);
  return !OutputFiles::isStream(output) &&
         (a == b || b.starts_with(a + "/") || fs::equivalent(a, b, ignored));
}

OutputFiles::~OutputFiles() {
  for (Staged &file : staged) {
    if (file.stream) {
      file.stream->flush();
      file.stream->clear_error();
    }
    std::error_code ignored;
    if (!file.temporary.empty()) {
      fs::remove_all(file.temporary, ignored);
      llvm::sys::DontRemoveFileOnSignal(file.temporary);
    }
  }
}

LogicalResult OutputFiles::fail(StringRef path, const Twine &cause) {
  return emitError(locateFile(context, path)) << "cannot write it: " << cause;
}

LogicalResult OutputFiles::declareInput(StringRef path) {
  inputs.push_back(path.str());
  for (const std::string &output : outputs)
    if (replaces(output, path))
      return refuse(output, "that would overwrite the input '" + path + "'");
  return success();
}

LogicalResult OutputFiles::declareOutput(StringRef path) {
  return declareOutput(path, path.rtrim('/').ends_with(".plan"));
}

LogicalResult OutputFiles::declareOutput(StringRef path, bool isFolder) {
  std::error_code ignored;
  if (path.empty() || isStream(path))
    return success();
  if (!fs::is_directory(resolve(path).parent_path(), ignored))
    return refuse(path, "its folder does not exist");
  if (!isFolder &&
      (path.ends_with("/") || fs::is_directory(path.str(), ignored)))
    return refuse(path, "it is a folder");
  for (const std::string &other : outputs)
    if (replaces(path, other) || replaces(other, path))
      return refuse(path, "another output goes there too");
  outputs.push_back(path.str());
  for (const std::string &input : inputs)
    if (replaces(path, input))
      return refuse(path, "that would overwrite the input '" + input + "'");
  return success();
}

OutputFiles::Staged &OutputFiles::stage(StringRef path) {
  Staged &file = staged.emplace_back(path.str(), resolve(path));
  if (!isStream(path)) {
    SmallString<32> name;
    llvm::sys::fs::createUniquePath(".amp-%%%%%%%%%%%%", name,
                                    /*MakeAbsolute=*/false);
    file.temporary = fs::path(file.destination).replace_filename(name.c_str());
    llvm::sys::RemoveFileOnSignal(file.temporary);
  }
  return file;
}

raw_ostream *OutputFiles::open(StringRef path) {
  std::error_code problem;
  Staged &file = stage(path);
  file.stream = std::make_unique<llvm::raw_fd_ostream>(
      file.temporary.empty() ? path : file.temporary, problem);
  if (problem)
    (void)fail(path, problem.message());
  return problem ? nullptr : file.stream.get();
}

std::optional<std::string> OutputFiles::stageFile(StringRef path) {
  if (isStream(path)) {
    (void)fail(path, "it must be a regular file");
    return std::nullopt;
  }
  return stage(path).temporary;
}

std::optional<std::string> OutputFiles::stageFolder(StringRef path) {
  std::error_code problem;
  std::optional<std::string> temporary = stageFile(path);
  if (temporary && !fs::create_directory(*temporary, problem)) {
    (void)fail(path, problem.message());
    return std::nullopt;
  }
  return temporary;
}

LogicalResult OutputFiles::commit() {
  std::error_code problem;
  for (Staged &file : staged) {
    if (file.stream) {
      file.stream->flush();
      if (file.stream->has_error())
        return fail(file.path, file.stream->error().message());
    }
    if (fs::is_directory(file.destination, problem) &&
        !fs::is_directory(file.temporary, problem))
      return fail(file.path, "it is a folder");
  }
  for (Staged &file : staged) {
    if (file.temporary.empty())
      continue;
    // A folder cannot be renamed over another, but they can swap places.
    bool swap = fs::is_directory(file.temporary, problem) &&
                fs::exists(file.destination, problem);
    if (renameat2(AT_FDCWD, file.temporary.c_str(), AT_FDCWD,
                  file.destination.c_str(), swap ? RENAME_EXCHANGE : 0) != 0)
      return fail(file.path, std::generic_category().message(errno));
    fs::remove_all(file.temporary, problem);
    llvm::sys::DontRemoveFileOnSignal(file.temporary);
  }
  staged.clear();
  return success();
}
