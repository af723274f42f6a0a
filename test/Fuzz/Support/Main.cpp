// libFuzzer's entry points, which every harness shares.

#include "Support/Fuzz.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>

namespace fs = std::filesystem;
using namespace amp::fuzz;

static constexpr std::string_view kMarker = "\n#part ";

static Parts splitParts(const uint8_t *data, size_t size) {
  std::string_view rest(reinterpret_cast<const char *>(data), size);
  if (!rest.starts_with(kMarker))
    return {{"", std::string(rest)}};
  Parts parts;
  while (!rest.empty()) {
    rest.remove_prefix(kMarker.size());
    std::string_view part = rest.substr(0, rest.find(kMarker));
    rest.remove_prefix(part.size());
    std::string_view name = part.substr(0, part.find('\n'));
    part.remove_prefix(std::min(name.size() + 1, part.size()));
    parts.push_back({std::string(name), std::string(part)});
  }
  return parts;
}

/// 0 if they do not fit.
static size_t joinParts(const Parts &parts, uint8_t *data, size_t room) {
  std::string whole;
  for (const auto &[name, bytes] : parts) {
    if (parts.size() > 1 || !name.empty())
      whole.append(kMarker).append(name).append("\n");
    whole += bytes;
  }
  if (whole.size() > room)
    return 0;
  std::ranges::copy(whole, data);
  return whole.size();
}

static void mutateParts(Parts &parts, Random &random) {
  // The larger of two, since that is usually the one with the structure.
  Part *first = &pick(parts, random), *second = &pick(parts, random);
  Part &part = first->bytes.size() > second->bytes.size() ? *first : *second;
  if (random() % 16 == 0 || !mutate(part, part.bytes, random))
    mutateBytes(part.bytes);
}

namespace {
struct Campaign {
  Campaign() {
    std::string name = fs::temp_directory_path() / "amp-fuzz-XXXXXX";
    require(mkdtemp(name.data()) != nullptr, "cannot make a folder");
    folder = name;
  }
  ~Campaign() {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
    std::fprintf(stderr, "accepted: %zu\n", accepted);
  }
  fs::path folder;
  size_t accepted = 0;
};
} // namespace

static Campaign &getCampaign() {
  static Campaign campaign;
  return campaign;
}

void amp::fuzz::require(bool holds, std::string_view otherwise) {
  if (holds)
    return;
  std::fprintf(stderr, "ERROR: %s\n", std::string(otherwise).c_str());
  std::abort();
}

fs::path amp::fuzz::save(std::string_view name, std::string_view bytes) {
  fs::path path = getCampaign().folder / name;
  fs::create_directories(path.parent_path());
  std::ofstream file(path, std::ios::binary);
  require(file << bytes && file.flush(), "cannot save the input");
  return path;
}

// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier)
extern "C" {
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

/// MLIR and protobuf are linked without ASan, and would not lift the marks that
/// their inline code sets in ours.
const char *__asan_default_options() {
  return "allow_user_poisoning=0:detect_container_overflow=0:handle_abort=1:"
         "detect_stack_use_after_return=0:malloc_context_size=8:"
         "quarantine_size_mb=32";
}
const char *__ubsan_default_options() { return "print_stacktrace=1"; }

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Campaign &campaign = getCampaign();
  for (const fs::path &old : fs::directory_iterator(campaign.folder))
    fs::remove_all(old);
  campaign.accepted += feed(splitParts(data, size));
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room,
                               unsigned seed) {
  Random random(seed);
  Parts parts = splitParts(data, size);
  if (random() % 32 != 0) {
    mutateParts(parts, random);
    if (size_t joined = joinParts(parts, data, room))
      return joined;
  }
  return LLVMFuzzerMutate(data, size, room);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size,
                                 const uint8_t *other, size_t otherSize,
                                 uint8_t *result, size_t room, unsigned seed) {
  Random random(seed);
  Parts parts = splitParts(data, size);
  auto donors = splitParts(other, otherSize);
  Part &part = pick(parts, random);
  auto donor = std::ranges::find(donors, part.name, &Part::name);
  if (donor == donors.end())
    parts.push_back(pick(donors, random));
  else if (!mutate(part, donor->bytes, random))
    part.bytes = part.bytes.substr(0, random() % (part.bytes.size() + 1)) +
                 donor->bytes.substr(random() % (donor->bytes.size() + 1));
  return joinParts(parts, result, room);
}
}
// NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier)

void amp::fuzz::mutateBytes(std::string &bytes) {
  static constexpr size_t kGrowth = 32;
  size_t size = bytes.size();
  bytes.resize(size + kGrowth);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t *>(bytes.data()), size,
                                bytes.size()));
}
