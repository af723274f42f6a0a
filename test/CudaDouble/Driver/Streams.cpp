// The driver's calls for streams, captures and graphs.
#include "Core/Stream.h"
#include "Driver/Entry.h"

using namespace amp::cudadouble;

namespace {

struct Graph : Object {
  static constexpr const char *kKind = "graph";
  static constexpr bool kOwnedByContext = true;
  std::vector<Work> nodes;
};

struct GraphExec : Object {
  static constexpr const char *kKind = "executable graph";
  static constexpr bool kOwnedByContext = true;
  std::vector<Work> nodes;
};

} // namespace

CUresult cuStreamCreate(CUstream *phStream, unsigned flags) {
  return enterContext(__func__, [&] {
    require(flags <= CU_STREAM_NON_BLOCKING, CUDA_ERROR_INVALID_VALUE,
            "unknown flags");
    createStream(phStream, /*blocking=*/flags == CU_STREAM_DEFAULT);
  });
}

CUresult cuStreamDestroy(CUstream hStream) {
  return enterCleanup(__func__, [&] {
    std::shared_ptr<Stream> stream = lookup<Stream>(hStream);
    stream->requireNotCapturing("destroying the stream");
    stream->runUntil(stream->submitted());
    destroy<Stream>(hStream);
  });
}

CUresult cuStreamSynchronize(CUstream hStream) {
  return enterContext(__func__, [&] { findStream(hStream)->synchronize(); });
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode) {
  return enterContext(__func__,
                      [&] { findStream(hStream)->beginCapture(mode); });
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph) {
  CUresult result = enterContext(__func__, [&] {
    give(phGraph, nullptr);
    std::vector<Work> nodes = findStream(hStream)->endCapture();
    create<Graph>(phGraph)->nodes = std::move(nodes);
  });
  // An injected failure leaves the stream as a real one does: not capturing.
  if (result == CUDA_ERROR_UNKNOWN) {
    std::lock_guard lock(deviceMutex());
    if (auto stream = std::dynamic_pointer_cast<Stream>(findObject(hStream)))
      stream->dropCapture();
  }
  return result;
}

CUresult cuGraphDestroy(CUgraph hGraph) {
  return enterCleanup(__func__, [&] { destroy<Graph>(hGraph); });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *phGraphExec, CUgraph hGraph,
                                     unsigned long long flags) {
  return enterContext(__func__, [&] {
    require(flags == 0, CUDA_ERROR_NOT_SUPPORTED,
            "the double does not model flags");
    std::shared_ptr<Graph> graph = lookup<Graph>(hGraph);
    create<GraphExec>(phGraphExec)->nodes = graph->nodes;
  });
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec) {
  return enterCleanup(__func__, [&] { destroy<GraphExec>(hGraphExec); });
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream) {
  return enterContext(__func__, [&] {
    std::shared_ptr<GraphExec> graph = lookup<GraphExec>(hGraphExec);
    std::shared_ptr<Stream> stream = findStream(hStream);
    stream->requireNotCapturing("launching a graph");
    stream->enqueue([graph] {
      for (const Work &node : graph->nodes)
        node();
    });
    log(concat("cuGraphLaunch nodes=", graph->nodes.size()));
  });
}
