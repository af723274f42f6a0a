// JSON whose values remember their lines, for messages.
#pragma once

#include "mlir/IR/Diagnostics.h"

namespace amp {

/// Starts a diagnostic about a line of a text, or about all of it for line 0.
using LineReporter = llvm::function_ref<mlir::InFlightDiagnostic(unsigned)>;

struct JsonTree {
  enum class Kind : uint8_t { Null, Boolean, Number, String, Array, Object };
  Kind kind = Kind::Null;
  unsigned line = 0;
  bool truth = false;
  double number = 0;
  /// A string's characters, or how a number is spelled.
  std::string text;
  /// An array's or an object's values, in the order that they are written.
  std::vector<JsonTree> members;
  /// For a member of an object.
  std::string key;
  unsigned keyLine = 0;

  /// For messages: "an array", "true", "the string 'f8'".
  std::string describe() const;
};

/// Takes UTF-8, or UTF-16 with a byte-order mark. A repeated key is an error.
mlir::FailureOr<JsonTree> parseJsonTree(llvm::StringRef bytes,
                                        LineReporter report);

} // namespace amp
