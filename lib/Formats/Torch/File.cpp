// Reads and writes an archive, and says what a file is that only looks like
// one.

#include "Model.h"

using namespace mlir;

namespace amp::torch {

static constexpr const char *kProgram = "models/model.json";
static constexpr StringLiteral kExtras = "extra/";

static Bytes readProgram(Archive &archive) {
  if (archive.has("byteorder") && *archive.read("byteorder") != "little")
    throw Malformed("it was saved on a big-endian machine");
  if (archive.has(kProgram))
    return archive.read(kProgram);
  if (archive.has("data.pkl"))
    throw Malformed("it was written by torch.save or torch.jit.save, and holds "
                    "no exported graph; use torch.export.save");
  if (llvm::any_of(archive.list(), [](StringRef name) {
        return name.starts_with("data/aotinductor/");
      }))
    throw Malformed("it is an AOTInductor package, which holds compiled code; "
                    "convert the exported program before compiling it");
  throw Malformed(Twine("it lacks ") + kProgram +
                  ", which torch.export.save writes");
}

Model::Model(StringRef path, MLIRContext *context)
    : context(context), path(path), archive(path),
      program(*readProgram(archive), context), weights(archive) {
  findAliases(program, weights, storages);
  for (const std::string &name : archive.list())
    if (StringRef key = name;
        key.consume_front(kExtras) && key.starts_with("amp."))
      extras[key] = archive.read(name);
}

std::optional<std::string> Model::getMetadata(StringRef key) const {
  Bytes text = extras.lookup(key);
  return text ? std::optional(*text) : std::nullopt;
}

void Model::setMetadata(StringRef key, StringRef value) {
  if (value.empty())
    archive.remove((kExtras + key).str());
  else
    archive.set((kExtras + key).str(), value.str());
}

static LogicalResult report(MLIRContext *context, StringRef path,
                            const Malformed &problem) {
  return emitError(FileLineColLoc::get(context, path, 0, 0)) << problem.what();
}

LogicalResult Model::write(const Edits &edits, StringRef output,
                           OutputOpener open) {
  try {
    archive.set(kProgram, patchProgram(*this, edits));
    raw_ostream *stream = open(output);
    if (stream)
      archive.write(*stream);
    return success(stream != nullptr);
  } catch (const Malformed &problem) {
    return report(context, path, problem);
  }
}

} // namespace amp::torch

std::unique_ptr<amp::SourceModel> amp::importTorch(StringRef path,
                                                   MLIRContext &context) {
  context.loadDialect<AmpDialect, func::FuncDialect>();
  try {
    auto model = std::make_unique<torch::Model>(path, &context);
    return succeeded(torch::importProgram(*model)) ? std::move(model) : nullptr;
  } catch (const torch::Malformed &problem) {
    (void)torch::report(&context, path, problem);
    return nullptr;
  }
}
