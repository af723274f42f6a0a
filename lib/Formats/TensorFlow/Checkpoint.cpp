#include "Checkpoint.h"

#include "amp/Dialect/Constants.h"
#include "amp/Runtime/StrayFiles.h"
#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FileSystem.h"

#include <absl/crc/crc32c.h>
#include <bit>

using namespace mlir;

namespace amp::tf {

static constexpr size_t kFooterSize = 48, kTrailerSize = 5;
static constexpr uint64_t kTableMagic = 0xdb4775248b80fb57;

/// A stored checksum is rotated and offset, so that data may itself hold one.
static bool hasChecksum(StringRef bytes, uint32_t stored) {
  auto crc =
      static_cast<uint32_t>(absl::ComputeCrc32c({bytes.data(), bytes.size()}));
  return std::rotr(crc, 15) + 0xa282ead8U == stored;
}

/// The block that the `skip`-th offset and size in `handles` point at, without
/// its list of restarts. A checkpoint's blocks are not compressed.
static std::optional<StringRef> findBlock(StringRef file, StringRef handles,
                                          int skip = 0) {
  llvm::DataExtractor reader(handles, /*IsLittleEndian=*/true, 8);
  llvm::DataExtractor::Cursor cursor(0);
  uint64_t offset = 0, size = 0;
  for (int i = 0; i <= skip; ++i) {
    offset = reader.getULEB128(cursor);
    size = reader.getULEB128(cursor);
  }
  StringRef block = file.substr(offset, size + kTrailerSize);
  if (llvm::errorToBool(cursor.takeError()) || size < 4 || size > file.size() ||
      block.size() != size + kTrailerSize || block[size] != 0 ||
      !hasChecksum(block.take_front(size + 1),
                   llvm::support::endian::read32le(block.end() - 4)))
    return std::nullopt;
  uint64_t restarts =
      4 *
      (uint64_t{llvm::support::endian::read32le(block.data() + size - 4)} + 1);
  return restarts <= size ? std::optional(block.take_front(size - restarts))
                          : std::nullopt;
}

/// Each key starts with some bytes of the one before.
static bool
visitBlock(std::optional<StringRef> block,
           function_ref<bool(StringRef key, StringRef value)> visit) {
  llvm::DataExtractor reader(block.value_or(""), /*IsLittleEndian=*/true, 8);
  llvm::DataExtractor::Cursor cursor(0);
  bool isSound = block.has_value();
  for (std::string key; isSound && cursor && !reader.eof(cursor);) {
    uint64_t shared = reader.getULEB128(cursor),
             own = reader.getULEB128(cursor), size = reader.getULEB128(cursor);
    isSound = shared <= key.size();
    key = key.substr(0, shared) + reader.getBytes(cursor, own).str();
    StringRef value = reader.getBytes(cursor, size);
    isSound = isSound && cursor && visit(key, value);
  }
  return !llvm::errorToBool(cursor.takeError()) && isSound;
}

InFlightDiagnostic Checkpoint::error(StringRef path) const {
  return emitError(FileLineColLoc::get(context, path, 0, 0));
}

FailureOr<Checkpoint> Checkpoint::open(std::string prefix,
                                       MLIRContext *context) {
  Checkpoint checkpoint;
  checkpoint.prefix = std::move(prefix);
  checkpoint.context = context;
  std::string path = checkpoint.prefix + ".index";
  auto buffer = llvm::MemoryBuffer::getFile(path);
  if (!buffer)
    return checkpoint.error(path)
           << "cannot read it: " << buffer.getError().message();
  StringRef file = (*buffer)->getBuffer();
  bool isSound =
      file.size() >= kFooterSize &&
      llvm::support::endian::read64le(file.end() - 8) == kTableMagic &&
      visitBlock(
          findBlock(file, file.take_back(kFooterSize), 1),
          [&](StringRef, StringRef handle) {
            return visitBlock(
                findBlock(file, handle), [&](StringRef key, StringRef value) {
                  return checkpoint.entries.try_emplace(key, value).second;
                });
          });
  if (!isSound ||
      !checkpoint.header.ParseFromString(checkpoint.entries.lookup("")))
    return checkpoint.error(path) << rt::explainStrayBytes(
               file, "it is not a checkpoint's index, or is damaged");
  if (checkpoint.header.endianness())
    return checkpoint.error(path) << "it was written on a big-endian machine";
  return checkpoint;
}

FailureOr<ElementsAttr> Checkpoint::read(StringRef key, StringRef name) {
  CheckpointEntry entry;
  if (!entries.contains(key) || !entry.ParseFromString(entries.at(key)))
    return error(prefix + ".index")
           << "it has no value for the variable '" << name << "'";
  Type element = importElement(entry.dtype(), context);
  if (entry.slices_size() || !isPlainElement(element))
    return ElementsAttr();
  std::string path = llvm::formatv("{0}.data-{1,0+5}-of-{2,0+5}", prefix,
                                   entry.shard_id(), header.num_shards());
  if (std::string excess = findExcess(entry.shape()); !excess.empty())
    return error(prefix + ".index")
           << "the variable '" << name << "' " << excess;
  auto type = dyn_cast<RankedTensorType>(importShape(&entry.shape(), element));
  uint64_t length = 0;
  if (std::error_code problem = llvm::sys::fs::file_size(path, length))
    return error(path) << "cannot read it: " << problem.message();
  auto size = static_cast<uint64_t>(entry.size()),
       offset = static_cast<uint64_t>(entry.offset());
  if (!type || !type.hasStaticShape() ||
      entry.size() != type.getNumElements() * getByteWidth(element) ||
      size > length || offset > length - size)
    return error(path) << rt::explainStrayFile(
               path, ("it ends before the variable '" + name + "' does").str());
  auto slice =
      llvm::MemoryBuffer::getFileSlice(path, size, offset, /*IsVolatile=*/true);
  if (!slice)
    return error(path) << "cannot read it: " << slice.getError().message();
  std::shared_ptr<llvm::MemoryBuffer> data = std::move(*slice);
  if (!hasChecksum(data->getBuffer(), entry.crc32c()))
    return error(path) << rt::explainStrayFile(
               path,
               ("the variable '" + name + "' is damaged: its checksum is wrong")
                   .str());
  return makeElements(type, name, {{data->getBufferStart(), size}, data});
}

} // namespace amp::tf
