#include "Core/Context.h"

#include "Core/Handles.h"
#include "Core/Memory.h"
#include "Core/Stream.h"

namespace amp::cudadouble {
namespace {

bool initialized = false;
size_t references = 0;
CUresult fault = CUDA_SUCCESS;

CUcontext primaryContext() {
  static char identity;
  return reinterpret_cast<CUcontext>(&identity);
}

[[gnu::destructor]] void reportLeaksAtExit() {
  // Nothing can be freed after a fault, so what is left is not the client's
  // doing.
  if (hasFaulted())
    return;
  reportLeakedMemory();
  reportLeakedObjects(/*onlyContext=*/false);
  if (references != 0) {
    complain("leak: primary context");
    log("leak: primary context");
  }
}

} // namespace

void initializeDriver() { initialized = true; }

void requireInitialized() {
  require(initialized, CUDA_ERROR_NOT_INITIALIZED, "cuInit was not called");
}

CUcontext retainContext() {
  requireInitialized();
  ++references;
  return primaryContext();
}

void releaseContext() {
  requireLive(primaryContext());
  if (--references != 0)
    return;
  discardQueuedWork();
  reportLeakedMemory();
  reportLeakedObjects(/*onlyContext=*/true);
}

void requireLive(CUcontext context) {
  requireInitialized();
  require(context == primaryContext() && references != 0,
          CUDA_ERROR_INVALID_CONTEXT, "the context is not retained");
}

std::vector<CUcontext> &contextStack() {
  // Never destroyed: a client's static destructors may still call in.
  thread_local auto &stack = *new std::vector<CUcontext>;
  return stack;
}

void requireCurrent() {
  requireInitialized();
  require(!contextStack().empty(), CUDA_ERROR_INVALID_CONTEXT,
          "no context is current on this thread");
  requireLive(contextStack().back());
}

void requireUsable() {
  requireCurrent();
  require(!hasFaulted(), fault, "the device has faulted");
}

void recordFault(CUresult status, const std::string &why) {
  complain("device fault: " + why);
  fault = status;
}

bool hasFaulted() { return fault != CUDA_SUCCESS; }

} // namespace amp::cudadouble

using namespace amp::cudadouble;

size_t ampDoubleLiveObjects() {
  std::lock_guard lock(deviceMutex());
  return countObjects() + countAllocations() + references;
}

void ampDoubleClearFault() {
  std::lock_guard lock(deviceMutex());
  fault = CUDA_SUCCESS;
}
