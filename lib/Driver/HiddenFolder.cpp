// LLVM's RemoveFileOnSignal would not do: it takes over a host's handlers for
// good, and removes no folders.

#include "HiddenFolder.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <dirent.h>
#include <fcntl.h>
#include <mutex>
#include <sys/stat.h>
#include <unistd.h>
#include <vector>

using namespace amp;

static constexpr std::array kInterrupts = {SIGHUP,  SIGINT,  SIGQUIT, SIGPIPE,
                                           SIGTERM, SIGXCPU, SIGXFSZ};
static constexpr std::array kCrashes = {SIGABRT, SIGBUS, SIGFPE, SIGILL,
                                        SIGSEGV};

/// Whoever sets it may use `livePaths`. A handler that finds it set leaves its
/// signal in `deferredSignal`, since waiting in a handler could deadlock.
static std::atomic<bool> isBusy;
static std::atomic<int> deferredSignal;
static std::vector<const char *> livePaths;
static std::recursive_mutex turns;
static int nesting = 0;

/// It makes only system calls, so a handler may call it. No link is followed.
static void removeTree(int parent, const char *name) {
  // Another thread may still be adding files.
  static constexpr int kAttempts = 8;
  if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
    return;
  for (int i = 0; i < kAttempts && unlinkat(parent, name, AT_REMOVEDIR); ++i) {
    int folder =
        openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0)
      return;
    // A copy of a read-only folder is read-only.
    fchmod(folder, S_IRWXU);
    alignas(dirent64) char entries[1024];
    for (ssize_t size;
         (size = getdents64(folder, entries, sizeof(entries))) > 0;)
      for (ssize_t at = 0; at < size;) {
        const auto *entry = reinterpret_cast<const dirent64 *>(entries + at);
        if (std::strcmp(entry->d_name, ".") != 0 &&
            std::strcmp(entry->d_name, "..") != 0)
          removeTree(folder, entry->d_name);
        at += entry->d_reclen;
      }
    close(folder);
  }
}

/// The process ends as it would have, so its parent sees the signal.
static void endBy(int number, bool cleans) {
  if (cleans)
    for (const char *path : livePaths)
      removeTree(AT_FDCWD, path);
  std::signal(number, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  raise(number);
  // A container's first process outlives a signal that it has no handler for.
  _exit(128 + number);
}

static void handleSignal(int number) {
  deferredSignal = number;
  bool isFree = !isBusy.exchange(true);
  if (isFree || std::ranges::find(kCrashes, number) != kCrashes.end())
    endBy(number, isFree);
}

static void replaceHandlers(void (*from)(int), void (*to)(int)) {
  auto replace = [&](int number) {
    struct sigaction action = {};
    if (sigaction(number, nullptr, &action) != 0 || action.sa_handler != from)
      return;
    action.sa_handler = to;
    action.sa_flags = SA_RESTART;
    sigaction(number, &action, nullptr);
  };
  std::ranges::for_each(kInterrupts, replace);
  std::ranges::for_each(kCrashes, replace);
}

Uninterrupted::Uninterrupted() {
  // This holds back a host's own handlers too, though only on this thread.
  sigset_t interrupts;
  sigemptyset(&interrupts);
  for (int number : kInterrupts)
    sigaddset(&interrupts, number);
  pthread_sigmask(SIG_BLOCK, &interrupts, &blockedBefore);
  turns.lock();
  // If it is set, a handler on another thread is ending the process.
  if (nesting++ == 0)
    while (isBusy.exchange(true))
      pause();
}

Uninterrupted::~Uninterrupted() {
  if (--nesting == 0) {
    isBusy = false;
    if (deferredSignal && !isBusy.exchange(true))
      endBy(deferredSignal, /*cleans=*/true);
  }
  turns.unlock();
  pthread_sigmask(SIG_SETMASK, &blockedBefore, nullptr);
}

HiddenFolder::HiddenFolder(const std::string &parent, bool catchesSignals,
                           std::error_code &problem)
    : path(parent + "/.amp-XXXXXX") {
  Uninterrupted whole;
  if (catchesSignals) {
    livePaths.push_back(path.c_str());
    if (livePaths.size() == 1)
      replaceHandlers(SIG_DFL, handleSignal);
  }
  if (!mkdtemp(path.data())) {
    problem.assign(errno, std::generic_category());
    keep();
  }
}

HiddenFolder::~HiddenFolder() {
  Uninterrupted whole;
  if (!isKept)
    removeTree(AT_FDCWD, path.c_str());
  keep();
}

void HiddenFolder::keep() {
  Uninterrupted whole;
  isKept = true;
  if (std::erase(livePaths, path.c_str()) && livePaths.empty())
    replaceHandlers(handleSignal, SIG_DFL);
}
