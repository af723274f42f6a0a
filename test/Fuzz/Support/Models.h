// What the harnesses of readers that use MLIR or protobuf share.
#pragma once

#include "Support/Fuzz.h"
#include "amp/Formats/SourceModel.h"

namespace google::protobuf {
class Message;
}

namespace amp::fuzz {

/// Calls `read`, which has to report an error exactly if it fails.
bool checkReported(llvm::function_ref<bool(mlir::MLIRContext &)> read);

/// The same for an importer, whose module has to pass the verifier.
bool checkImport(
    llvm::function_ref<std::unique_ptr<SourceModel>(mlir::MLIRContext &)> read);

/// What every context gets.
mlir::DialectRegistry &getRegistry();

/// Changes one field of a message of `kind`'s type, at any depth.
bool mutateMessage(const google::protobuf::Message &kind, std::string &bytes,
                   const std::string &donor, Random &random);

} // namespace amp::fuzz
