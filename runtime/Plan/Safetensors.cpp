// The format: the length of a JSON header as 8 little-endian bytes, the header,
// then the tensors with no gaps between them.
#include "Plan/Safetensors.h"

#include "Plan/FileIo.h"
#include "amp/Runtime/StrayFiles.h"

#include <bit>
#include <cstring>
#include <nlohmann/json.hpp>

namespace amp::rt {
namespace {

using Json = nlohmann::json;

static_assert(std::endian::native == std::endian::little);
constexpr size_t kLengthBytes = sizeof(uint64_t);

std::string tensorName(size_t id) { return "buffer." + std::to_string(id); }

Json describeTensor(uint64_t begin, uint64_t size) {
  return {{"dtype", "U8"},
          {"shape", Json::array({size})},
          {"data_offsets", Json::array({begin, begin + size})}};
}

/// Where a tensor of `size` bytes starts in the `available` after the header.
Expected<uint64_t> locateTensor(const Json &header, const std::string &name,
                                uint64_t size, uint64_t available) {
  if (!header.contains(name))
    return Status::error("it has no tensor '" + name + "'");
  const Json &entry = header[name];
  const Json::json_pointer start("/data_offsets/0");
  uint64_t begin = entry.contains(start) && entry[start].is_number_unsigned()
                       ? entry[start].get<uint64_t>()
                       : 0;
  if (entry != describeTensor(begin, size))
    return Status::error("tensor '" + name + "' is not the " +
                         std::to_string(size) + " bytes that the plan expects");
  if (begin > available || size > available - begin)
    return Status::error("it is truncated: tensor '" + name +
                         "' runs past its end");
  return begin;
}

Status shareTensors(const std::shared_ptr<const std::string> &file,
                    std::span<const BufferId> constants, Plan &plan) {
  uint64_t headerSize = 0;
  if (file->size() >= kLengthBytes)
    std::memcpy(&headerSize, file->data(), kLengthBytes);
  if (file->size() < kLengthBytes || headerSize > file->size() - kLengthBytes)
    return Status::error(
        explainStrayBytes(*file, "it is truncated, or not a safetensors file"));
  Json header =
      Json::parse(std::string_view(*file).substr(kLengthBytes, headerSize),
                  nullptr, /*allow_exceptions=*/false);
  if (!header.is_object())
    return Status::error("its header is not a JSON object");

  auto data =
      std::as_bytes(std::span(*file)).subspan(kLengthBytes + headerSize);
  for (BufferId id : constants) {
    Buffer &buffer = plan.buffers[id];
    Expected<uint64_t> begin =
        locateTensor(header, tensorName(id), buffer.size, data.size());
    AMP_TRY(begin.status());
    buffer.constant = {file, data.data() + *begin};
  }
  return {};
}

} // namespace

Status saveConstants(const Plan &plan, const std::filesystem::path &path) {
  Json header = Json::object();
  std::vector<std::string_view> tensors;
  uint64_t offset = 0;
  for (size_t id = 0; id < plan.buffers.size(); ++id) {
    const Buffer &buffer = plan.buffers[id];
    if (!buffer.constant)
      continue;
    header[tensorName(id)] = describeTensor(offset, buffer.size);
    tensors.emplace_back(reinterpret_cast<const char *>(buffer.constant.get()),
                         buffer.size);
    offset += buffer.size;
  }
  // Trailing spaces align the data, for readers that map the file.
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');
  auto length =
      std::bit_cast<std::array<char, kLengthBytes>>(uint64_t{text.size()});
  tensors.insert(tensors.begin(),
                 {std::string_view(length.data(), length.size()), text});
  return writeFile(path, tensors);
}

Status loadConstants(const std::filesystem::path &path,
                     std::span<const BufferId> constants, Plan &plan) {
  Expected<std::string> bytes = readFile(path);
  AMP_TRY(bytes.status());
  return shareTensors(std::make_shared<const std::string>(std::move(*bytes)),
                      constants, plan)
      .within("cannot read '" + path.string() + "'");
}

} // namespace amp::rt
