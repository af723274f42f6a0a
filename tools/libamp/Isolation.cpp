#include "Isolation.h"

#include "llvm/ADT/ScopeExit.h"

#include <cfenv>
#include <clocale>
#include <csignal>
#include <exception>
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

/// Walks over nested control flow recurse. A thread with less room than the
/// first gets a stack of the second size, of which only the used pages cost.
static constexpr size_t kLeastStack = 6 << 20, kOwnStack = 8 << 20;
static constexpr size_t kStackGuard = 64 << 10;

/// It is 0 on a fiber, whose stack is not the one that its thread began with.
static size_t getStackRoom() {
  struct Extent {
    void *start = nullptr;
    size_t size = 0;
  };
  // For the main thread, this reads /proc.
  static thread_local const Extent kStack = [] {
    Extent stack;
    if (pthread_attr_t attributes;
        pthread_getattr_np(pthread_self(), &attributes) == 0) {
      pthread_attr_getstack(&attributes, &stack.start, &stack.size);
      pthread_attr_destroy(&attributes);
    }
    return stack;
  }();
  size_t room = reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) -
                reinterpret_cast<uintptr_t>(kStack.start);
  return room < kStack.size ? room : 0;
}

/// Another thread would not do: each starts an OpenMP pool of its own.
static void runOnOwnStack(llvm::function_ref<void()> work) {
  void *stack = mmap(nullptr, kOwnStack, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (stack == MAP_FAILED)
    throw std::bad_alloc();
  auto unmap = llvm::make_scope_exit([&] { munmap(stack, kOwnStack); });
  mprotect(stack, kStackGuard, PROT_NONE);

  struct Errand {
    llvm::function_ref<void()> work;
    /// An exception cannot unwind from one stack to another.
    std::exception_ptr thrown;
  } errand{work};
  // makecontext can pass no pointer.
  static thread_local Errand *current;
  current = &errand;
  ucontext_t host, own;
  getcontext(&own);
  own.uc_stack = {.ss_sp = stack, .ss_size = kOwnStack};
  own.uc_link = &host;
  makecontext(
      &own,
      [] {
        try {
          current->work();
        } catch (...) {
          current->thrown = std::current_exception();
        }
      },
      0);
  swapcontext(&host, &own);
  current = nullptr;
  if (errand.thrown)
    std::rethrow_exception(errand.thrown);
}

namespace {
/// A write to a closed pipe, or past the limit on a file's size, raises a
/// signal that would end the host. Blocked, it leaves only the write's error.
class HeldWriteSignals {
public:
  HeldWriteSignals() {
    sigemptyset(&held);
    sigaddset(&held, SIGPIPE);
    sigaddset(&held, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &held, &before);
    // One that the host blocks may be waiting for the host.
    for (int number : {SIGPIPE, SIGXFSZ})
      if (sigismember(&before, number))
        sigdelset(&held, number);
  }
  HeldWriteSignals(const HeldWriteSignals &) = delete;

  ~HeldWriteSignals() {
    for (timespec atOnce = {}; sigtimedwait(&held, nullptr, &atOnce) > 0;)
      continue;
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

private:
  sigset_t held, before;
};
} // namespace

void amp::runIsolated(llvm::function_ref<void()> work) {
  int cancellation = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
  // Numbers are read and written with a point.
  static auto *const kPlainLocale = newlocale(LC_ALL_MASK, "C", nullptr);
  locale_t locale = uselocale(kPlainLocale);
  // Overflows are looked for on purpose, and subnormals must survive.
  std::fenv_t modes;
  std::fegetenv(&modes);
  std::fesetenv(FE_DFL_ENV);
  auto restore = llvm::make_scope_exit([&] {
    std::fesetenv(&modes);
    uselocale(locale);
    pthread_setcancelstate(cancellation, nullptr);
  });

  HeldWriteSignals signals;
  if (getStackRoom() >= kLeastStack)
    work();
  else
    runOnOwnStack(work);
}
