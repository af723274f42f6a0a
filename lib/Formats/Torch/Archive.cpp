#include "Archive.h"

#include "../Zip.h"
#include "amp/Runtime/StrayFiles.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;

namespace amp::torch {

/// Entries that claim to be this much larger than their archive are a bomb.
static constexpr uint64_t kMostInflation = 200, kSlack = 1 << 26;
static constexpr size_t kPiece = 1 << 20;

static std::string explainRefusal(StringRef path, int code) {
  auto start = llvm::MemoryBuffer::getFileSlice(path, 2, 0);
  if (!start || (*start)->getBuffer() != "PK")
    return rt::explainStrayFile(
        path.str(), "it is not a zip archive, as torch.export.save writes");
  return "it is truncated or damaged: " + describeZipError(code);
}

Archive::Archive(StringRef path) {
  int code = 0;
  zip_t *opened = zip_open(path.str().c_str(), ZIP_RDONLY, &code);
  if (!opened)
    throw Malformed(explainRefusal(path, code));
  file.reset(opened, zip_discard);
  if (llvm::sys::fs::file_size(path, mostBytes))
    throw Malformed("its size cannot be read");
  mostBytes = mostBytes * kMostInflation + kSlack;
  for (zip_int64_t i = 0; i < zip_get_num_entries(opened, 0); ++i) {
    const char *name = zip_get_name(opened, i, ZIP_FL_ENC_RAW);
    if (!name)
      throw Malformed(Twine("it is damaged: ") + zip_strerror(opened));
    if (StringRef(name).ends_with("/"))
      continue;
    auto [top, rest] = StringRef(name).split('/');
    if (entries.empty())
      folder = top;
    if (top != folder || rest.empty())
      throw Malformed("its entries are not all in one folder, as "
                      "torch.export.save writes them since PyTorch 2.8");
    if (!entries.try_emplace(rest.str(), i).second)
      throw Malformed("it has two entries called '" + rest + "'");
  }
}

std::vector<std::string> Archive::list() const {
  std::vector<std::string> names;
  for (const std::string &name : llvm::make_first_range(entries))
    names.push_back(name);
  return names;
}

Bytes Archive::read(const std::string &name) {
  auto found = entries.find(name);
  if (found == entries.end())
    throw Malformed("it lacks the entry '" + name + "'");
  Entry &entry = found->second;
  if (entry.bytes || !entry.index)
    return entry.bytes;
  auto fail = [&](const char *cause) {
    return Malformed("its entry '" + name + "' is damaged: " + cause);
  };
  zip_stat_t status;
  ZipOwned<zip_file_t> stream(zip_fopen_index(file.get(), *entry.index, 0));
  if (!stream || zip_stat_index(file.get(), *entry.index, 0, &status) != 0)
    throw fail(zip_strerror(file.get()));
  if (status.size > mostBytes)
    throw fail("it claims to be far larger than the archive");
  mostBytes -= status.size;
  // Only the read that finds the end checks the checksum.
  std::string bytes(status.size + 1, '\0');
  size_t total = 0;
  while (zip_int64_t got =
             zip_fread(stream.get(), &bytes[total], bytes.size() - total)) {
    if (got < 0)
      throw fail(zip_file_strerror(stream.get()));
    total += got;
  }
  if (total != status.size)
    throw fail("it is not as long as it claims");
  bytes.pop_back();
  return entry.bytes = std::make_shared<const std::string>(std::move(bytes));
}

void Archive::set(const std::string &name, std::string bytes) {
  entries[name] = {{}, std::make_shared<const std::string>(std::move(bytes))};
}

static void copyOut(zip_source_t *source, raw_ostream &stream) {
  if (zip_source_open(source) != 0)
    throw Malformed(zip_error_strerror(zip_source_error(source)));
  std::string piece(kPiece, '\0');
  while (zip_int64_t got = zip_source_read(source, piece.data(), kPiece)) {
    if (got < 0)
      throw Malformed(zip_error_strerror(zip_source_error(source)));
    stream.write(piece.data(), got);
  }
}

void Archive::write(raw_ostream &stream) {
  ZipOwned<zip_source_t> memory(
      zip_source_buffer_create(nullptr, 0, 0, nullptr));
  ZipOwned<zip_t> output(
      zip_open_from_source(memory.get(), ZIP_TRUNCATE, nullptr));
  if (!output)
    throw std::bad_alloc();
  zip_source_keep(memory.get());
  for (const std::string &name : list()) {
    Bytes bytes = read(name);
    zip_source_t *source =
        zip_source_buffer(output.get(), bytes->data(), bytes->size(), 0);
    if (!addZipEntry(output.get(), folder + "/" + name, source))
      throw Malformed(zip_strerror(output.get()));
  }
  if (!closeZip(output))
    throw Malformed(zip_strerror(output.get()));
  copyOut(memory.get(), stream);
}

} // namespace amp::torch
