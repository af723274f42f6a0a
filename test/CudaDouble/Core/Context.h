// The primary context of the only device, and its sticky error.
#pragma once

#include <cuda.h>

#include <string>
#include <vector>

namespace amp::cudadouble {

void initializeDriver();
void requireInitialized();

CUcontext retainContext();
/// The last release reports what the context still owns as leaked.
void releaseContext();
/// Refuses anything but the retained primary context.
void requireLive(CUcontext context);
/// The calling thread's stack of current contexts.
std::vector<CUcontext> &contextStack();

/// Refuses unless the context is current on this thread.
void requireCurrent();
/// Also refuses once the device has faulted.
void requireUsable();

/// Records a fault of work on the device. Every later call returns it.
void recordFault(CUresult status, const std::string &why);
bool hasFaulted();

} // namespace amp::cudadouble

/// For tests, which find them through any of the three libraries: the count of
/// live allocations, handles and context references; and a way to go on after a
/// fault, which on a real device takes a new process.
extern "C" size_t ampDoubleLiveObjects();
extern "C" void ampDoubleClearFault();
