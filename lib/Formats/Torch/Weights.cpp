#include "Weights.h"

#include "amp/Dialect/Constants.h"
#include "llvm/ADT/MapVector.h"

#include <nlohmann/json.hpp>

using namespace mlir;

namespace amp::torch {

/// Of all the tensors that are small in their files, and expanded when read.
static constexpr double kMostExpandedBytes = 0x1p30;

Weights::Weights(Archive &archive) : archive(archive) {
  for (std::string kind : {"weights", "constants"}) {
    std::string folder = "data/" + kind + "/",
                name = llvm::formatv("{0}model_{1}_config.json", folder, kind);
    if (!archive.has(name))
      continue;
    Bytes text = archive.read(name);
    // It reports what is wrong with the text.
    parseJson(*text, name);
    Index &index =
        *(indexes[name] = std::make_unique<Index>(Index::parse(*text)));
    try {
      for (auto &[key, entry] : index.at("config").get_ref<Index::object_t &>())
        entries[key] = {&entry, folder, entry.at("path_name")};
    } catch (const Index::exception &) {
      throw Malformed("its entry '" + name + "' does not list tensors");
    }
  }
}

Weights::~Weights() = default;

/// Any other number would be converted, with no check that it fits.
static int64_t readSize(const Index &size) {
  const Index &number = size.at("as_int");
  return (number.is_number_float() ? Index() : number).get<int64_t>();
}

static Ints readInts(const Index &list) {
  Ints values;
  for (const Index &value : list)
    values.push_back(readSize(value));
  return values;
}

static bool isRaw(const Index &entry) {
  return entry.value("use_pickle", Index(false)) == false &&
         entry.contains("tensor_meta") &&
         entry["tensor_meta"].contains("dtype") &&
         entry["tensor_meta"]["dtype"].is_number_integer();
}

static Bytes gather(const char *start, ArrayRef<int64_t> sizes,
                    ArrayRef<int64_t> strides, int64_t count, int64_t width) {
  std::string packed(count * width, '\0');
  for (int64_t i = 0; i < count; ++i) {
    int64_t offset = 0, rest = i;
    for (auto [size, stride] : llvm::reverse(llvm::zip(sizes, strides))) {
      offset += rest % size * stride;
      rest /= size;
    }
    std::memcpy(&packed[i * width], start + offset * width, width);
  }
  return std::make_shared<const std::string>(std::move(packed));
}

ElementsAttr Weights::read(const std::string &key, const Variable &variable) {
  auto found = entries.find(key);
  if (found == entries.end())
    return {};
  Entry &entry = found->second;
  entry.isRead = true;
  if (!isRaw(*entry.json) || !isPlainElement(variable.element))
    return {};
  auto fail = [&](const Twine &cause) {
    return Malformed("the tensor '" + key + "' " + cause);
  };
  const Index &meta = (*entry.json)["tensor_meta"];
  Ints sizes, strides;
  int64_t offset = 0;
  try {
    sizes = readInts(meta.at("sizes"));
    strides = readInts(meta.at("strides"));
    offset = readSize(meta.at("storage_offset"));
  } catch (const Index::exception &) {
    throw fail("lacks its sizes, strides or offset");
  }
  if (sizes != variable.sizes || sizes.size() != strides.size() ||
      llvm::is_contained(sizes, ShapedType::kDynamic) ||
      meta["dtype"] != exportElement(variable.element))
    throw fail("is stored with another shape or type than the graph gives it");

  Bytes bytes = archive.read(entry.folder + entry.file);
  int64_t width = getByteWidth(variable.element);
  double count = 1, last = static_cast<double>(offset);
  bool isInOrder = true;
  for (auto [size, stride] : llvm::reverse(llvm::zip(sizes, strides))) {
    isInOrder &= size == 1 || static_cast<double>(stride) == count;
    count *= static_cast<double>(size);
    last += stride < 0
                ? INFINITY
                : static_cast<double>(size - 1) * static_cast<double>(stride);
  }
  size_t whole = bytes->size() / width;
  auto stored = static_cast<double>(whole);
  auto type = RankedTensorType::get(sizes, variable.element);
  if (llvm::is_contained(sizes, 0))
    return makeElements(type, variable.name, {});
  if (offset < 0 || last >= stored)
    throw fail("reaches beyond its " + Twine(bytes->size()) + " bytes in '" +
               entry.file + "'");
  expandedBytes += count > stored ? count * static_cast<double>(width) : 0;
  if (expandedBytes > kMostExpandedBytes)
    throw fail("expands to over 1 GiB, with those before it");
  entry.isWhole = isInOrder && count == stored;
  const char *start = bytes->data() + offset * width;
  if (!isInOrder) {
    bytes = gather(start, sizes, strides, type.getNumElements(), width);
    start = bytes->data();
  }
  return makeElements(
      type, variable.name,
      {{start, static_cast<size_t>(type.getNumElements() * width)}, bytes});
}

std::optional<int64_t> Weights::getDtype(const std::string &key) const {
  auto found = entries.find(key);
  if (found == entries.end() || !isRaw(*found->second.json))
    return std::nullopt;
  return (*found->second.json)["tensor_meta"]["dtype"].get<int64_t>();
}

std::string Weights::getFile(const std::string &key) const {
  auto found = entries.find(key);
  return found == entries.end() ? ""
                                : found->second.folder + found->second.file;
}

/// A file is converted whole, so strides and offsets hold as they are.
static std::string convertBytes(const Bytes &bytes, Type from, Type to) {
  int64_t count = std::ssize(*bytes) / getByteWidth(from);
  ElementsAttr elements = makeElements(
      RankedTensorType::get(count, from), "storage",
      {{bytes->data(), static_cast<size_t>(count * getByteWidth(from))},
       bytes});
  ConstantBytes result = getBytes(convertElements(elements, to));
  return {result.bytes.begin(), result.bytes.end()};
}

void Weights::convertFile(
    ArrayRef<std::string> keys,
    const std::map<std::string, ElementsAttr> &converted) {
  llvm::MapVector<std::pair<Type, Type>, SmallVector<std::string>> byTypes;
  SmallVector<std::string> others;
  for (const std::string &key : keys)
    if (auto found = converted.find(key); found != converted.end())
      byTypes[{importElement(getDtype(key).value_or(0),
                             found->second.getContext()),
               found->second.getElementType()}]
          .push_back(key);
    else
      others.push_back(key);
  if (byTypes.empty())
    return;
  bool staysNeeded = llvm::any_of(others, [&](const std::string &key) {
    return entries[key].isRead ||
           getDtype(key) != exportElement(byTypes.front().first.first);
  });
  if (!staysNeeded)
    llvm::append_range(byTypes.front().second, others);

  Entry original = entries[keys.front()];
  Bytes bytes = archive.read(original.folder + original.file);
  for (auto &[types, members] : byTypes) {
    // PyTorch tells what a file holds by how its name starts.
    std::string file = original.file;
    for (size_t n = entries.size();
         staysNeeded && archive.has(original.folder + file); ++n)
      file = (StringRef(original.file).rtrim("0123456789") + Twine(n)).str();
    staysNeeded = true;
    if (entries[members.front()].isWhole) {
      ConstantBytes ready = getBytes(converted.at(members.front()));
      archive.set(original.folder + file,
                  {ready.bytes.begin(), ready.bytes.end()});
    } else {
      archive.set(original.folder + file,
                  convertBytes(bytes, types.first, types.second));
    }
    for (const std::string &key : members) {
      Index &entry = *entries[key].json;
      entry["path_name"] = file;
      entry["tensor_meta"]["dtype"] = exportElement(types.second);
    }
  }
}

void Weights::convert(const std::map<std::string, ElementsAttr> &converted) {
  if (converted.empty())
    return;
  std::map<std::string, SmallVector<std::string>> byFile;
  for (const auto &[key, entry] : entries)
    byFile[entry.folder + entry.file].push_back(key);
  for (ArrayRef<std::string> keys : llvm::make_second_range(byFile))
    convertFile(keys, converted);
  for (const auto &[name, index] : indexes)
    archive.set(name, index->dump());
}

} // namespace amp::torch
