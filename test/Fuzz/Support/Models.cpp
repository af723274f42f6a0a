#include "Support/Models.h"

#include "mlir/IR/Verifier.h"

using namespace mlir;
using namespace amp;

DialectRegistry &fuzz::getRegistry() {
  static DialectRegistry registry;
  return registry;
}

/// A context is slow to make, and never frees what it has held.
static MLIRContext &getContext() {
  static constexpr unsigned kUses = 32;
  static unsigned uses = 0;
  // It is never destroyed, since MLIR's own globals may go first.
  static MLIRContext *context = nullptr;
  if (uses++ % kUses == 0) {
    delete context;
    context =
        new MLIRContext(fuzz::getRegistry(), MLIRContext::Threading::DISABLED);
  }
  return *context;
}

bool fuzz::checkReported(function_ref<bool(MLIRContext &)> read) {
  MLIRContext &context = getContext();
  std::string errors;
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    // Printing is what reads the arguments, which may have been freed.
    std::string text = diagnostic.str();
    for (Diagnostic &note : diagnostic.getNotes())
      text += note.str();
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error)
      errors += text + "\n";
  });
  bool accepted = read(context);
  require(accepted || !errors.empty(), "the input was refused with no error");
  require(!accepted || errors.empty(), "it was accepted despite: " + errors);
  return accepted;
}

bool fuzz::checkImport(
    function_ref<std::unique_ptr<SourceModel>(MLIRContext &)> read) {
  return checkReported([&](MLIRContext &context) {
    std::unique_ptr<SourceModel> model = read(context);
    require(!model || succeeded(verify(*model->module)),
            "the imported module does not verify");
    return model != nullptr;
  });
}
