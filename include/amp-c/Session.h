// The C API of libamp.so: a model that stays loaded, and runs on arrays.
// Any thread may make any call, and those on one session take turns.
#pragma once

#include "Reply.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct AmpSession AmpSession;

/// Reads and checks a model or a saved plan. `*session` is null on failure.
/// `options` is null, or a JSON object with any of:
///
///   "device"        "auto", "cpu" or "cuda"
///   "threads"       CPU threads; the default is every core
///   "exact", "tf32", "interpret"   booleans, as amp-run's flags
///   "input_shapes"  {"x": [1, 8]}; no other shapes are then taken
///   "outputs"       a list of a TensorFlow graph's outputs
///   "signature"     a SavedModel's signature
///   "cache_size"    how many sets of input shapes stay compiled; 8 by default
const AmpReply *ampSessionOpen(const char *path, const char *options,
                               AmpSession **session);

/// Runs the model, compiling it first if these shapes are new. The inputs are
/// read only during the call. A failed run leaves the session usable.
const AmpReply *ampSessionRun(AmpSession *session, const AmpTensor *inputs,
                              size_t inputCount);

/// What a run takes from the session's GPU, and leaves there.
typedef struct AmpGpuRun {
  /// More inputs, whose `data` are device addresses. A bool must be 0 or 1.
  const AmpTensor *inputs;
  size_t inputCount;
  /// The CUstream whose work so far makes them. Null is the legacy default one.
  void *stream;
  /// If not 0, the outputs' `data` are device addresses.
  int keepOutputs;
} AmpGpuRun;

/// As ampSessionRun. It returns once the GPU has read the inputs and written
/// the outputs, so any stream may then use either.
const AmpReply *ampSessionRunOnGpu(AmpSession *session, const AmpTensor *inputs,
                                   size_t inputCount, const AmpGpuRun *gpu);

/// Gives an output on the GPU as DLPack's DLManagedTensorVersioned, or as its
/// DLManagedTensor if `versioned` is 0. Its memory then lasts until its deleter
/// is called, even if the reply is freed. Null if there is no such output.
void *ampReplyToDLPack(const AmpReply *reply, size_t index, int versioned);
/// The PyCapsule_Destructor for a Python capsule that holds either.
void ampDLPackCapsuleFree(void *capsule);

/// Gives a JSON object: "inputs" and "outputs" ("name", "type", "shape" and
/// "has_default" each; null for what is unknown), the last run's "device",
/// "device_name" and "notes", and the number of "compilations".
const AmpReply *ampSessionDescribe(AmpSession *session);

/// No call on the session may be under way. It takes null.
void ampSessionClose(AmpSession *session);

#ifdef __cplusplus
}
#endif
