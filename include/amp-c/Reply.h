// What the calls of the C API give back.
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum AmpStatus {
  AmpStatusOk = 0,
  /// The model or the data is wrong or unreadable, or the device failed.
  AmpStatusError = 1,
  /// The call itself is wrong, as with an unknown option.
  AmpStatusBadArgument = 2,
  /// Sizes disagree: among the model's ops, or with the inputs.
  AmpStatusShapeError = 3,
  /// A tolerance or a share that a conversion asked for was missed.
  AmpStatusMissed = 4,
} AmpStatus;

/// A dense row-major array, in host memory unless a call says otherwise.
typedef struct AmpTensor {
  const char *name;
  /// "bool" (a byte each), "i8" to "i64", "u8" to "u64", "f16", "bf16", "f32"
  /// or "f64".
  const char *type;
  const int64_t *dims;
  size_t rank;
  const void *data;
} AmpTensor;

/// A call's outcome, which is never null. All that it points to lasts until
/// ampReplyFree, even if the session is closed first.
typedef struct AmpReply {
  AmpStatus status;
  /// As the tools would print them. A call that succeeds may have warnings.
  const char *diagnostics;
  /// The report of ampConvert or ampCheck, or what ampSessionDescribe gives.
  /// Otherwise it is empty.
  const char *json;
  /// What a run gives.
  const AmpTensor *outputs;
  size_t outputCount;
} AmpReply;

/// It takes null.
void ampReplyFree(const AmpReply *reply);

#ifdef __cplusplus
}
#endif
