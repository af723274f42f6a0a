// What a reader's harness defines, and what it can use.
#pragma once

#include <filesystem>
#include <map>
#include <random>
#include <string>
#include <string_view>
#include <vector>

namespace amp::fuzz {

/// An input is a list of files, each after the line "#part NAME". The harness
/// packs them, so that mutations need not get checksums and lengths right. Any
/// other input is one part with no name, which the reader gets as it is.
struct Part {
  std::string name, bytes;
};
using Parts = std::vector<Part>;
using Random = std::minstd_rand;

/// The harness's: gives the parts to its reader, and says if it accepted them.
bool feed(const Parts &parts);
/// The harness's: changes a part, perhaps with pieces of a donor of the same
/// name. False leaves that to libFuzzer, which changes bytes.
bool mutate(Part &part, const std::string &donor, Random &random);

/// Stops with a finding, unless something that must be true is.
void require(bool holds, std::string_view otherwise);

/// Writes a file in a folder that is emptied for each input.
std::filesystem::path save(std::string_view name, std::string_view bytes);
/// An archive of the parts, or the bytes of one that has no name.
std::string makeZip(const Parts &parts, std::string_view folder = "");

bool mutateJson(std::string &text, const std::string &donor, Random &random);
void mutateBytes(std::string &bytes);
/// A neighbour, a small number, or one where arithmetic tends to break.
int64_t mutateInteger(int64_t value, Random &random);
double mutateReal(Random &random);

template <typename List>
auto &pick(List &list, Random &random) {
  return list[random() % std::size(list)];
}

/// Half the time every kind is as likely, or sizes would get most mutations.
template <typename Item, typename Kind>
Item &pickFairly(std::vector<Item> &items, Kind Item::*kind, Random &random) {
  if (random() % 2)
    return pick(items, random);
  std::map<Kind, size_t> numbers;
  std::vector<std::vector<Item *>> kinds;
  for (Item &item : items) {
    size_t number = numbers.emplace(item.*kind, kinds.size()).first->second;
    kinds.resize(numbers.size());
    kinds[number].push_back(&item);
  }
  return *pick(pick(kinds, random), random);
}

} // namespace amp::fuzz
