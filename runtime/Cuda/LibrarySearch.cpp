#include "Cuda/LibrarySearch.h"

#include <cstdlib>
#include <dlfcn.h>
#include <filesystem>
#include <sstream>
#include <vector>

namespace amp::rt::cuda {
namespace {

namespace fs = std::filesystem;

std::string environment(const char *name) {
  const char *value = std::getenv(name);
  return value ? value : "";
}

std::vector<fs::path> splitFolders(const std::string &list) {
  std::vector<fs::path> folders;
  std::istringstream stream(list);
  for (std::string folder; std::getline(stream, folder, ':');)
    if (!folder.empty())
      folders.emplace_back(folder);
  return folders;
}

void addWheelFolders(const fs::path &packages, std::vector<fs::path> &folders) {
  for (const char *package : {"cu13", "cudnn"})
    folders.push_back(packages / "nvidia" / package / "lib");
}

/// Our own wheel puts this code in site-packages/amp_opt/lib.
std::vector<fs::path> neighbourFolders() {
  std::vector<fs::path> folders;
  std::error_code error;
  fs::path package =
      fs::canonical(findFileOf(reinterpret_cast<void *>(&neighbourFolders)),
                    error)
          .parent_path()
          .parent_path();
  if (package.filename() == "amp_opt")
    addWheelFolders(package.parent_path(), folders);
  return folders;
}

std::vector<fs::path> activeFolders() {
  std::vector<fs::path> folders;
  for (const char *variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    fs::path prefix = environment(variable);
    if (prefix.empty())
      continue;
    std::error_code error;
    for (fs::directory_iterator entry(prefix / "lib", error);
         !error && entry != fs::directory_iterator(); entry.increment(error))
      if (entry->path().filename().string().starts_with("python3"))
        addWheelFolders(entry->path() / "site-packages", folders);
  }
  return folders;
}

Expected<void *> openFile(const fs::path &file) {
  if (void *library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL))
    return library;
  return Status::error(dlerror());
}

/// The first file of that name decides: one that is there but does not load is
/// reported, not passed over.
std::optional<fs::path> findFile(const std::vector<fs::path> &folders,
                                 const std::string &name) {
  for (const fs::path &folder : folders)
    if (std::error_code error; fs::exists(folder / name, error))
      return folder / name;
  return std::nullopt;
}

} // namespace

std::string findFileOf(const void *address) {
  Dl_info found = {};
  return dladdr(address, &found) && found.dli_fname ? found.dli_fname : "";
}

Expected<void *> openDriverLibrary(const std::string &name) {
  return openFile(
      findFile(splitFolders(environment("AMP_CUDA_LIBRARY_PATH")), name)
          .value_or(name));
}

Expected<void *> openToolkitLibrary(const std::string &name) {
  if (std::string list = environment("AMP_CUDA_LIBRARY_PATH"); !list.empty()) {
    if (std::optional<fs::path> file = findFile(splitFolders(list), name))
      return openFile(*file);
    return Status::error("it is not in AMP_CUDA_LIBRARY_PATH=" + list);
  }
  // A framework in this process may have chosen already.
  if (void *loaded = dlopen(name.c_str(), RTLD_NOW | RTLD_NOLOAD))
    return loaded;
  if (std::optional<fs::path> file = findFile(neighbourFolders(), name))
    return openFile(*file);
  Expected<void *> library = openFile(name);
  if (library.ok())
    return library;
  if (std::optional<fs::path> file = findFile(activeFolders(), name))
    return openFile(*file);
  return library;
}

} // namespace amp::rt::cuda
