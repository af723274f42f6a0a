// The C API of libamp.so: converting and checking, as amp-opt does them.
#pragma once

#include "Reply.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Converts a model to mixed precision. `output` has the model's format, or is
/// a .mlir or a .plan. It is written only on success, and not if it is null.
/// The reply's `json` is the report, on failure too, unless the arguments were
/// refused or memory ran out.
///
/// `options` is null, or a JSON object whose members are amp-opt's flags:
///
///   strings   "dtype", "target", "signature", "policy", "save_policy"
///   booleans  "lists_only", "repair_only", "ignore_saved", "exact", "tf32"
///   a number  "min_low_share"
///   a string or a list of them
///             "allow", "infer", "clear", "deny", "unlist", "low_io",
///             "outputs", "explain", "calibrate", "verify", "report"
///   "tolerance"     1e-2, or {"logits": 1e-3, "": 1e-2}; "" is for the rest
///   "input_shapes"  {"x": [1, 8]}
const AmpReply *ampConvert(const char *model, const char *output,
                           const char *options);

/// Checks a model's shapes and types. The reply is as ampConvert's. Of the
/// options, "input_shapes", "outputs", "signature" and "report" apply.
const AmpReply *ampCheck(const char *model, const char *options);

#ifdef __cplusplus
}
#endif
