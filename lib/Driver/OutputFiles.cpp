#include "OutputFiles.h"

#include "Diagnostics.h"
#include "amp/Driver/Driver.h"

#include <cstdio>
#include <fcntl.h>
#include <filesystem>
#include <unistd.h>

using namespace mlir;
using namespace amp;
namespace fs = std::filesystem;

/// Follows links, so that writing through one keeps it.
static fs::path resolvePath(StringRef path) {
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
  std::string a = resolvePath(output), b = resolvePath(other);
  return !OutputFiles::isStream(output) &&
         (a == b || b.starts_with(a + "/") || fs::equivalent(a, b, ignored));
}

void OutputFiles::discard() {
  for (Staged &file : staged)
    std::ignore = file.close();
  staged.clear();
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
  return declareOutput(path, isSavedPlan(path));
}

LogicalResult OutputFiles::declareOutput(StringRef path, bool isFolder) {
  std::error_code ignored;
  if (path.empty() || isStream(path))
    return success();
  if (!fs::is_directory(resolvePath(path).parent_path(), ignored))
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

OutputFiles::Staged *OutputFiles::stage(StringRef path) {
  Staged file{path.str(), resolvePath(path)};
  if (!isStream(path)) {
    std::error_code problem;
    file.folder = std::make_unique<HiddenFolder>(
        fs::path(file.destination).parent_path(), catchesSignals, problem);
    if (problem) {
      (void)fail(path, problem.message());
      return nullptr;
    }
    file.temporary = file.folder->getPath() + "/new";
  }
  return &staged.emplace_back(std::move(file));
}

raw_ostream *OutputFiles::open(StringRef path) {
  Staged *file = stage(path);
  if (!file)
    return nullptr;
  std::error_code problem;
  auto stream = std::make_unique<llvm::raw_fd_ostream>(
      file->folder ? file->temporary : path, problem);
  if (problem)
    (void)fail(path, problem.message());
  else
    file->stream = std::move(stream);
  return file->stream.get();
}

std::optional<std::string> OutputFiles::stageFile(StringRef path) {
  if (isStream(path)) {
    (void)fail(path, "it must be a regular file");
    return std::nullopt;
  }
  Staged *file = stage(path);
  return file ? std::optional(file->temporary) : std::nullopt;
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

/// A network's file system may tell of a full disk only now.
std::error_code OutputFiles::Staged::close() {
  if (!stream)
    return {};
  if (path == "-")
    stream->flush();
  else
    stream->close();
  std::error_code problem = stream->error();
  // Otherwise its destructor ends the process.
  stream->clear_error();
  stream.reset();
  return problem;
}

static bool swapPlaces(const std::string &a, const std::string &b) {
  return renameat2(AT_FDCWD, a.c_str(), AT_FDCWD, b.c_str(), RENAME_EXCHANGE) ==
         0;
}

std::error_code OutputFiles::Staged::place() {
  std::error_code problem, ignored;
  if (swapPlaces(temporary, destination)) {
    earlier = temporary;
  } else {
    // There is nothing to swap with, or the file system cannot. A second link
    // keeps the earlier file without leaving its place empty.
    std::string aside = folder->getPath() + "/old";
    if (fs::exists(fs::symlink_status(destination, ignored))) {
      if (link(destination.c_str(), aside.c_str()) != 0)
        fs::rename(destination, aside, problem);
      if (problem)
        return problem;
      earlier = aside;
    }
    fs::rename(temporary, destination, problem);
  }
  isPlaced = !problem;
  return problem;
}

std::error_code OutputFiles::Staged::takeBack() {
  std::error_code problem;
  if (isPlaced && earlier == temporary)
    return swapPlaces(temporary, destination)
               ? problem
               : std::error_code(errno, std::generic_category());
  if (isPlaced)
    fs::rename(destination, temporary, problem);
  if (!problem && !earlier.empty())
    fs::rename(earlier, destination, problem);
  return problem;
}

LogicalResult OutputFiles::commit() {
  // A pipe may take any time to drain, so this part can be interrupted.
  for (Staged &file : staged) {
    if (std::error_code problem = file.close())
      return fail(file.path, problem.message());
    if (std::error_code ignored; file.folder &&
                                 fs::is_directory(file.destination, ignored) &&
                                 !fs::is_directory(file.temporary, ignored))
      return fail(file.path, "it is a folder");
  }
  std::vector<std::pair<std::string, std::string>> failures;
  {
    Uninterrupted whole;
    for (Staged &file : staged)
      if (file.folder && failures.empty())
        if (std::error_code problem = file.place())
          failures.emplace_back(file.path, problem.message());
    for (Staged &file : llvm::reverse(staged))
      if (!failures.empty() && file.takeBack() && !file.earlier.empty()) {
        file.folder->keep();
        failures.emplace_back(file.path, "the earlier one could not be put "
                                         "back, and is now '" +
                                             file.earlier + "'");
      }
    staged.clear();
  }
  for (const auto &[path, cause] : failures)
    (void)fail(path, cause);
  return success(failures.empty());
}
