// The first part is "graph.pb", "graph.pbtxt" or "saved_model.pb". Beside the
// last, "data" is the checkpoint's data, and each "key KEY" is an entry of its
// index, as are the bytes of "block". "index" replaces the whole index.

#include "Support/Models.h"
#include "amp/Formats/TensorFlow.h"
#include "amp/Formats/TensorFlow/Schema.pb.h"
#include "llvm/Support/LEB128.h"

#include <absl/crc/crc32c.h>
#include <bit>

using namespace amp;

static std::string spell(std::initializer_list<uint64_t> numbers) {
  std::string bytes;
  llvm::raw_string_ostream stream(bytes);
  for (uint64_t number : numbers)
    llvm::encodeULEB128(number, stream);
  return bytes;
}

static std::string makeEntry(const std::string &key, const std::string &value) {
  return spell({0, key.size(), value.size()}) + key + value;
}

/// Appends a block with no restarts and its checksum, and returns its handle.
static std::string addBlock(std::string &table, std::string block) {
  block.append(4, '\0');
  std::string handle = spell({table.size(), block.size()});
  block += '\0';
  uint32_t crc =
      std::rotr(static_cast<uint32_t>(absl::ComputeCrc32c(block)), 15) +
      0xa282ead8U;
  table.append(block).append(reinterpret_cast<char *>(&crc), sizeof(crc));
  return handle;
}

static void saveCheckpoint(const fuzz::Parts &parts) {
  std::string block, table;
  for (const auto &[name, bytes] : parts)
    if (name.starts_with("key "))
      block += makeEntry(name.substr(4), bytes);
    else if (name == "block")
      block += bytes;
  std::string index = makeEntry("~", addBlock(table, block));
  std::string footer = spell({0, 0}) + addBlock(table, index);
  footer.resize(40);
  table += footer + "\x57\xfb\x80\x8b\x24\x75\x47\xdb";
  for (const auto &[name, bytes] : parts)
    if (name == "index")
      table = bytes;
    else if (name == "data")
      fuzz::save("variables/variables.data-00000-of-00001", bytes);
  fuzz::save("variables/variables.index", table);
}

bool fuzz::feed(const Parts &parts) {
  [[maybe_unused]] static const bool kRegistered =
      (registerTensorFlowShapeRule(getRegistry()), true);
  const auto &[name, bytes] = parts.front();
  if (name == "saved_model.pb")
    saveCheckpoint(parts);
  std::string path = save(
      name == "saved_model.pb" || name == "graph.pbtxt" ? name : "graph.pb",
      bytes);
  return checkImport([&](mlir::MLIRContext &context) {
    return importTensorFlow(path, context, {});
  });
}

bool fuzz::mutate(Part &part, const std::string &donor, Random &random) {
  auto as = [&](const google::protobuf::Message &kind) {
    return mutateMessage(kind, part.bytes, donor, random);
  };
  return part.name == "graph.pb"         ? as(tf::Graph())
         : part.name == "saved_model.pb" ? as(tf::SavedModel())
         : part.name == "key "
             ? as(tf::CheckpointHeader())
             : part.name.starts_with("key ") && as(tf::CheckpointEntry());
}
