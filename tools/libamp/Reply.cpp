#include "Reply.h"

#include "Isolation.h"
#include "llvm/Support/ErrorHandling.h"

#include <mutex>

using namespace amp;

static constexpr AmpReply kOutOfMemory = {AmpStatusError,
                                          "error: out of memory\n", ""};

static const void *getData(const rt::Tensor &tensor) {
  return tensor.data.data();
}
static const void *getData(const rt::DeviceTensor &tensor) {
  return tensor.data.get();
}

void Reply::fail(AmpStatus cause, llvm::StringRef message) {
  status = cause;
  tensors.clear();
  text += "error: " + makePrintable(message) + "\n";
}

void Reply::publish() {
  for (const SessionArray &array : tensors)
    std::visit(
        [&](const auto &tensor) {
          views.push_back(
              {array.name.c_str(),
               types.emplace_back(rt::toString(tensor.type)).c_str(),
               tensor.dims.data(), tensor.dims.size(), getData(tensor)});
        },
        array.tensor);
  diagnostics = text.c_str();
  json = jsonText.c_str();
  outputs = views.data();
  outputCount = views.size();
}

/// The handlers are those of our own hidden LLVM, not of one that the host has.
static void catchFatalErrors() {
  static std::once_flag once;
  std::call_once(once, [] {
    auto raise = [](void *, const char *reason, bool) {
      throw FatalError(reason);
    };
    llvm::install_fatal_error_handler(raise);
    llvm::install_bad_alloc_error_handler(raise);
  });
}

const AmpReply *amp::answer(llvm::function_ref<void(Reply &)> work) noexcept {
  try {
    auto reply = std::make_unique<Reply>();
    try {
      catchFatalErrors();
      runIsolated([&] { work(*reply); });
    } catch (const std::bad_alloc &) {
      return &kOutOfMemory;
    } catch (const std::invalid_argument &problem) {
      reply->fail(AmpStatusBadArgument, problem.what());
    } catch (const std::exception &problem) {
      reply->fail(AmpStatusError, problem.what());
    } catch (...) {
      reply->fail(AmpStatusError, "an exception of an unknown kind was thrown");
    }
    reply->publish();
    return reply.release();
  } catch (...) {
    return &kOutOfMemory;
  }
}

void amp::require(bool holds, const llvm::Twine &complaint) {
  if (!holds)
    throw std::invalid_argument(complaint.str());
}

void ampReplyFree(const AmpReply *reply) {
  if (reply != &kOutOfMemory)
    delete static_cast<const Reply *>(reply);
}
