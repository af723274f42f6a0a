#include "Support/Testing.h"

#include <cstdlib>
#include <fcntl.h>
#include <fstream>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace amp::rt::test {

ScopedVariable::ScopedVariable(std::string variable, const std::string &value)
    : name(std::move(variable)) {
  if (const char *old = std::getenv(name.c_str()))
    previous = old;
  setenv(name.c_str(), value.c_str(), /*replace=*/1);
}

ScopedVariable::~ScopedVariable() {
  if (previous)
    setenv(name.c_str(), previous->c_str(), /*replace=*/1);
  else
    unsetenv(name.c_str());
}

TemporaryFolder::TemporaryFolder() {
  std::string pattern =
      std::filesystem::temp_directory_path() / "amp tést XXXXXX";
  if (!mkdtemp(pattern.data()))
    throw std::runtime_error("cannot create " + pattern);
  path = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

std::string readBytes(const std::filesystem::path &path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

void writeBytes(const std::filesystem::path &path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

CommandResult runCommand(const std::vector<std::string> &words) {
  TemporaryFolder folder;
  std::filesystem::path output = folder.path / "output";
  std::vector<char *> arguments(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i)
    arguments[i] = const_cast<char *>(words[i].c_str());

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output.c_str(),
                                   O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  int error = posix_spawn(&child, arguments[0], &actions, nullptr,
                          arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  if (error != 0 || waitpid(child, &status, 0) != child)
    throw std::runtime_error("cannot run " + words[0]);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, readBytes(output)};
}

} // namespace amp::rt::test
