#include "Core/Calls.h"

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <fstream>

namespace amp::cudadouble {

static std::string_view setting(const char *name) {
  const char *value = std::getenv(name);
  return value ? value : "";
}

static int number(std::string_view text) {
  int value = 0;
  std::from_chars(text.begin(), text.end(), value);
  return value;
}

void complain(const std::string &message) {
  std::fprintf(stderr, "cuda double: %s\n", message.c_str());
}

void log(const std::string &line) {
  std::string path(setting("AMP_DOUBLE_LOG"));
  if (!path.empty())
    std::ofstream(path, std::ios::app) << line << '\n';
}

int deviceSm() {
  std::string_view sm = setting("AMP_DOUBLE_SM");
  return sm.empty() ? 80 : number(sm);
}

int libraryPatch() { return number(setting("AMP_DOUBLE_PATCH")); }

bool fusionAvailable() { return setting("AMP_DOUBLE_NO_FUSION") != "1"; }

bool shouldFail(std::string_view function) {
  // Never destroyed: a client's static destructors may still call in.
  static auto &counted = *new std::string;
  static int calls = 0;
  std::string_view wanted = setting("AMP_DOUBLE_FAIL");
  if (wanted != counted) {
    counted = wanted;
    calls = 0;
  }
  size_t colon = wanted.find(':');
  auto baseName = [](std::string_view name) {
    return name.substr(0, std::min(name.find("_v"), name.find("WithFlags")));
  };
  if (baseName(wanted.substr(0, colon)) != baseName(function))
    return false;
  return colon == std::string_view::npos ||
         ++calls == number(wanted.substr(colon + 1));
}

std::mutex &deviceMutex() {
  static std::mutex mutex;
  return mutex;
}

} // namespace amp::cudadouble
