// The C API's sessions.

#include "amp-c/Session.h"

#include "DLPack.h"
#include "Isolation.h"
#include "Json.h"
#include "Reply.h"
#include "llvm/ADT/StringSet.h"

#include <mutex>

using namespace amp;

struct AmpSession {
  std::mutex turn;
  /// Null after a FatalError.
  std::unique_ptr<Session> session;
};

/// Does `work` in the session's turn, and gives the reply its diagnostics.
static void use(AmpSession *handle, Reply &reply,
                llvm::function_ref<mlir::LogicalResult(Session &)> work) {
  require(handle != nullptr, "the session is null");
  std::scoped_lock lock(handle->turn);
  if (!handle->session)
    return reply.fail(AmpStatusError,
                      "the session was lost to an earlier error");
  try {
    // A call that threw has left its diagnostics behind.
    (void)handle->session->takeLog();
    bool worked = succeeded(work(*handle->session));
    SessionLog log = handle->session->takeLog();
    reply.text = std::move(log.text);
    if (!worked)
      reply.status = log.hasShapeError ? AmpStatusShapeError : AmpStatusError;
  } catch (const FatalError &) {
    // LLVM does not clean up as it unwinds, so not even destroying this is
    // safe.
    std::ignore = handle->session.release();
    throw;
  }
}

/// Copies an array on the host, and borrows one on the GPU.
static SessionArray takeTensor(const AmpTensor &given, bool isOnGpu) {
  require(given.name && given.type, "an input has no name or no type");
  std::string input = "the input '" + std::string(given.name) + "'";
  std::optional<rt::DType> type = rt::parseDType(given.type);
  require(type.has_value(),
          input + " has the unknown type '" + given.type + "'");
  require(given.dims || !given.rank, input + " has no sizes");
  rt::Dims dims(given.dims, given.dims + given.rank);
  std::optional<int64_t> size = rt::checkedByteSize(*type, dims);
  require(size.has_value(), input + " has a negative or impossible size");
  require(given.data || !*size, input + " has no data");
  if (isOnGpu)
    return {given.name, rt::DeviceTensor{*type,
                                         std::move(dims),
                                         {std::shared_ptr<void>(),
                                          const_cast<void *>(given.data)}}};
  const auto *bytes = static_cast<const std::byte *>(given.data);
  rt::Tensor tensor{*type, std::move(dims), {bytes, bytes + *size}};
  // Kernels count on a boolean being 0 or 1.
  if (type == rt::DType::Bool)
    for (std::byte &element : tensor.data)
      element = std::byte(element != std::byte(0));
  return {given.name, std::move(tensor)};
}

const AmpReply *ampSessionOpen(const char *path, const char *options,
                               AmpSession **session) {
  AmpSession *made = nullptr;
  const AmpReply *outcome = answer([&](Reply &reply) {
    require(session != nullptr, "there is no place for the session");
    require(path && *path, "no model is given");
    SessionOptions read = readSessionOptions(options ? options : "{}");
    read.path = asFileName(path);
    auto handle = std::make_unique<AmpSession>();
    handle->session = Session::create(read);
    use(handle.get(), reply, [](Session &opened) { return opened.open(); });
    made = handle.release();
  });
  if (outcome->status != AmpStatusOk)
    ampSessionClose(std::exchange(made, nullptr));
  if (session)
    *session = made;
  return outcome;
}

const AmpReply *ampSessionRun(AmpSession *session, const AmpTensor *inputs,
                              size_t inputCount) {
  AmpGpuRun nothing = {};
  return ampSessionRunOnGpu(session, inputs, inputCount, &nothing);
}

const AmpReply *ampSessionRunOnGpu(AmpSession *session, const AmpTensor *inputs,
                                   size_t inputCount, const AmpGpuRun *gpu) {
  return answer([&](Reply &reply) {
    require(gpu != nullptr, "the GPU's part of the run is null");
    std::vector<SessionArray> arrays;
    llvm::StringSet<> names;
    auto take = [&](const AmpTensor *list, size_t count, bool isOnGpu) {
      require(list || !count, "the inputs are null");
      for (const AmpTensor &input : std::span(list, count)) {
        const std::string &name =
            arrays.emplace_back(takeTensor(input, isOnGpu)).name;
        require(names.insert(name).second,
                "the input '" + name + "' is given twice");
      }
    };
    take(inputs, inputCount, /*isOnGpu=*/false);
    take(gpu->inputs, gpu->inputCount, /*isOnGpu=*/true);
    use(session, reply, [&](Session &opened) {
      auto outputs =
          opened.run(std::move(arrays), {gpu->stream, gpu->keepOutputs != 0});
      if (failed(outputs))
        return mlir::failure();
      reply.tensors = std::move(*outputs);
      return mlir::success();
    });
  });
}

void *ampReplyToDLPack(const AmpReply *reply, size_t index, int versioned) {
  if (!reply || index >= reply->outputCount)
    return nullptr;
  const auto *tensor = std::get_if<rt::DeviceTensor>(
      &static_cast<const Reply *>(reply)->tensors[index].tensor);
  return tensor ? exportToDLPack(*tensor, versioned != 0) : nullptr;
}

const AmpReply *ampSessionDescribe(AmpSession *session) {
  return answer([&](Reply &reply) {
    use(session, reply, [&](Session &opened) {
      reply.jsonText = writeSessionState(opened.getState());
      return mlir::success();
    });
  });
}

void ampSessionClose(AmpSession *session) {
  if (!session)
    return;
  try {
    runIsolated([&] { delete session; });
  } catch (const std::bad_alloc &) {
    // There is no memory for a stack, so the host's has to do.
    delete session;
  }
}
