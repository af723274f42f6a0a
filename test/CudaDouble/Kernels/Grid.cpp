#include "Kernels/Grid.h"

#include "Core/Calls.h"
#include "Core/Memory.h"
#include "Kernels/Fiber.h"
#include "Kernels/SharedMemory.h"

#include <deque>
#include <optional>

namespace amp::cudadouble {

hooks::Registers hooks::registers;

namespace {

using hooks::registers;

constexpr uint32_t kWarpSize = 32;

enum class State : uint8_t { Ready, AtBarrier, AtShuffle, Exited };

struct Thread {
  Dim3 tid;
  State state = State::Ready;
  uint64_t site = 0;
  // The pending shuffle.
  uint32_t mask = 0, sourceLane = 0, offered = 0, received = 0;
};

/// The launch under way.
struct Launch {
  const HostKernel &kernel;
  const uint64_t *parameters;
  SharedMemory shared;
  std::vector<Thread> threads;
  uint32_t current = 0;
  Fiber *running = nullptr;
  /// Indexed by a few address bits: most accesses hit the arena or a weight.
  std::array<Allocation, 16> recent;
  std::optional<Refusal> fault;
};
Launch *launch = nullptr;

Fiber &fiber(size_t index) {
  static auto &pool = *new std::deque<Fiber>;
  while (pool.size() <= index)
    pool.emplace_back();
  return pool[index];
}

std::string where() {
  auto triple = [](const Dim3 &d) {
    return concat('(', d[0], ',', d[1], ',', d[2], ')');
  };
  return concat("kernel ", launch->kernel.name, ", block ",
                triple(registers.ctaid), ", thread ", triple(registers.tid),
                ": ");
}

/// Ends the launch from a fiber. An exception could not unwind through the
/// kernel's frames.
template <typename Explain>
[[noreturn, gnu::cold]] void fault(CUresult status, const Explain &explain) {
  launch->fault.emplace(status, true, where() + explain());
  launch->running->suspend();
  __builtin_unreachable();
}

void select(uint32_t thread) {
  launch->current = thread;
  registers.tid = launch->threads[thread].tid;
  registers.laneid = thread % kWarpSize;
  registers.warpid = thread / kWarpSize;
}

void resume(Fiber &next) {
  launch->running = &next;
  next.resume();
  if (const std::optional<Refusal> &stopped = launch->fault)
    throw Refusal(*stopped);
}

void wait(State state, uint64_t site) {
  Thread &thread = launch->threads[launch->current];
  thread.state = state;
  thread.site = site;
  launch->running->suspend();
}

void runOneThread() {
  launch->kernel.entry(launch->parameters);
  wait(State::Exited, 0);
}

void runThreadsInTurn() {
  for (uint32_t thread = 0; thread < launch->threads.size(); ++thread) {
    select(thread);
    launch->kernel.entry(launch->parameters);
  }
  launch->running->suspend();
}

/// Completes the shuffle that `leader` waits at, if every lane that its mask
/// names has arrived.
bool completeShuffle(Thread *lanes, uint32_t count, const Thread &leader) {
  uint32_t mask = leader.mask;
  auto named = [&](uint32_t lane) { return lane < count && mask >> lane & 1; };
  for (uint32_t lane = 0; lane < count; ++lane)
    if (named(lane) &&
        (lanes[lane].state != State::AtShuffle ||
         lanes[lane].site != leader.site || lanes[lane].mask != mask))
      return false;
  for (uint32_t lane = 0; lane < count; ++lane) {
    if (!named(lane))
      continue;
    uint32_t source = lanes[lane].sourceLane;
    // The value of a lane that takes no part is undefined.
    lanes[lane].received = named(source) ? lanes[source].offered : UINT32_MAX;
    lanes[lane].state = State::Ready;
  }
  return true;
}

/// Runs a warp until each lane has exited or waits at a barrier.
void runWarp(uint32_t first, uint32_t count) {
  Thread *lanes = &launch->threads[first];
  for (bool progressed = true; progressed;) {
    for (uint32_t lane = 0; lane < count; ++lane) {
      if (lanes[lane].state != State::Ready)
        continue;
      select(first + lane);
      resume(fiber(first + lane));
    }
    progressed = false;
    for (uint32_t lane = 0; lane < count; ++lane)
      if (lanes[lane].state == State::AtShuffle)
        progressed |= completeShuffle(lanes, count, lanes[lane]);
  }
  for (uint32_t lane = 0; lane < count; ++lane) {
    if (lanes[lane].state != State::AtShuffle)
      continue;
    select(first + lane);
    refuse(CUDA_ERROR_LAUNCH_FAILED, where(),
           "waits at a shuffle that not all lanes reach");
  }
}

void runBlockOnFibers() {
  std::vector<Thread> &threads = launch->threads;
  auto count = static_cast<uint32_t>(threads.size());
  for (uint32_t thread = 0; thread < count; ++thread)
    fiber(thread).restart(runOneThread);
  do {
    for (Thread &thread : threads)
      thread.state = State::Ready;
    for (uint32_t first = 0; first < count; first += kWarpSize)
      runWarp(first, std::min(kWarpSize, count - first));
    for (uint32_t thread = 1; thread < count; ++thread) {
      if (threads[thread].state == threads[0].state &&
          threads[thread].site == threads[0].site)
        continue;
      select(threads[0].state == State::AtBarrier ? 0 : thread);
      refuse(CUDA_ERROR_LAUNCH_FAILED, where(),
             "waits at a barrier that not all threads reach");
    }
    launch->shared.passBarrier();
  } while (threads[0].state == State::AtBarrier);
}

template <typename Visit>
void forEachIndex(Dim3 size, const Visit &visit) {
  for (uint32_t z = 0; z < size[2]; ++z)
    for (uint32_t y = 0; y < size[1]; ++y)
      for (uint32_t x = 0; x < size[0]; ++x)
        visit(Dim3{x, y, z});
}

} // namespace

void runGrid(const HostKernel &kernel, Dim3 grid, Dim3 block,
             const uint64_t *parameters) {
  for (size_t i = 0; i < kernel.parameters.size(); ++i)
    require(parameters[i] % kernel.parameters[i].alignment == 0,
            CUDA_ERROR_MISALIGNED_ADDRESS, "kernel ", kernel.name,
            ": parameter ", i, " is not aligned to ",
            kernel.parameters[i].alignment, " bytes");
  Launch state{kernel, parameters, SharedMemory(kernel.sharedSizes)};
  forEachIndex(block, [&](Dim3 tid) { state.threads.push_back({tid}); });
  launch = &state;
  registers.ntid = block;
  registers.nctaid = grid;
  forEachIndex(grid, [&](Dim3 ctaid) {
    registers.ctaid = ctaid;
    state.shared.startBlock();
    if (kernel.synchronizes)
      return runBlockOnFibers();
    fiber(0).restart(runThreadsInTurn);
    resume(fiber(0));
  });
  launch = nullptr;
}

void hooks::assumeAligned(uint64_t address, uint64_t alignment) {
  if ((address & (alignment - 1)) != 0)
    fault(CUDA_ERROR_MISALIGNED_ADDRESS, [&] {
      return concat("an address is not aligned to ", alignment, " bytes");
    });
}

void *hooks::access(uint64_t address, uint64_t size, uint64_t alignment,
                    uint64_t writes) {
  assumeAligned(address, alignment);
  const char *verb = writes ? "writes " : "reads ";
  if (address >> 56 == kSharedBase >> 56) {
    auto [bytes, races] =
        launch->shared.access(address, size, launch->current, writes != 0);
    if (!bytes)
      fault(CUDA_ERROR_ILLEGAL_ADDRESS,
            [&] { return concat(verb, "outside a shared variable"); });
    if (races)
      fault(CUDA_ERROR_LAUNCH_FAILED, [&] {
        return concat(verb, "shared memory that another thread ",
                      writes ? "read" : "wrote", ", with no barrier between");
      });
    return bytes;
  }
  Allocation &near =
      launch->recent[address / kAllocationSpacing % launch->recent.size()];
  if (!near.holds(address, size)) {
    near = allocationNear(address);
    if (!near.holds(address, size))
      fault(CUDA_ERROR_ILLEGAL_ADDRESS,
            [&] { return verb + describeMiss(address, size); });
  }
  return near.bytes + (address - near.address);
}

void hooks::barrier(uint64_t site) { wait(State::AtBarrier, site); }

uint32_t hooks::shuffle(uint64_t site, uint64_t mode, uint32_t mask,
                        uint32_t value, uint32_t operand, uint32_t control) {
  auto lane = static_cast<int>(registers.laneid);
  if ((mask >> lane & 1) == 0)
    fault(CUDA_ERROR_LAUNCH_FAILED,
          [] { return "shuffles with a mask that leaves it out"; });
  // `control` packs a clamp, and a mask that splits the warp into segments.
  auto amount = static_cast<int>(operand & 31);
  auto segment = static_cast<int>(control >> 8 & 31);
  int limit = (lane & segment) | (static_cast<int>(control & 31) & ~segment);
  int source = lane;
  switch (static_cast<Shuffle>(mode)) {
  case Shuffle::Index:
    source = (lane & segment) | (amount & ~segment);
    break;
  case Shuffle::Up:
    source = lane - amount;
    break;
  case Shuffle::Down:
    source = lane + amount;
    break;
  case Shuffle::Butterfly:
    source = lane ^ amount;
    break;
  }
  bool inRange = static_cast<Shuffle>(mode) == Shuffle::Up ? source >= limit
                                                           : source <= limit;
  Thread &thread = launch->threads[launch->current];
  thread.mask = mask;
  thread.sourceLane = inRange ? source : lane;
  thread.offered = value;
  wait(State::AtShuffle, site);
  return thread.received;
}

void hooks::trap() {
  fault(CUDA_ERROR_LAUNCH_FAILED, [] { return "traps"; });
}

} // namespace amp::cudadouble
