#include "Kernels/Fiber.h"

#include <algorithm>
#include <new>
#include <sys/mman.h>

namespace amp::cudadouble {

constexpr size_t kStackBytes = size_t{256} << 10, kGuardBytes = 4096;
constexpr int kSavedRegisters = 6;

/// Saves the System V x86-64 callee-saved registers and changes stacks.
/// swapcontext would add a system call to every shuffle of every lane.
[[gnu::naked, gnu::noinline]] static void switchStacks(void **save,
                                                       void *load) {
  asm("push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
      "mov %rsp, (%rdi); mov %rsi, %rsp\n"
      "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
      "pop %rax; jmp *%rax");
}

Fiber::Fiber() {
  void *mapping = mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) // NOLINT(performance-no-int-to-ptr)
    throw std::bad_alloc();
  mprotect(mapping, kGuardBytes, PROT_NONE);
  stack = static_cast<std::byte *>(mapping);
  // Staggered, or the tops of all stacks would compete for one cache set.
  static size_t made = 0;
  top = stack + kStackBytes - (made++ % 64) * 192;
}

Fiber::~Fiber() { munmap(stack, kStackBytes); }

void Fiber::restart(void (*entry)()) {
  // The null return address above `entry` gives it the alignment of a call.
  void **frame = reinterpret_cast<void **>(top) - (kSavedRegisters + 2);
  std::fill_n(frame, kSavedRegisters + 2, nullptr);
  frame[kSavedRegisters] = reinterpret_cast<void *>(entry);
  own = static_cast<void *>(frame);
}

void Fiber::resume() { switchStacks(&caller, own); }

void Fiber::suspend() { switchStacks(&own, caller); }

} // namespace amp::cudadouble
