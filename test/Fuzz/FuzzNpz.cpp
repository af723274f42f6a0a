// Each part is an .npy file, and together they are an .npz archive.

#include "Support/Fuzz.h"
#include "amp/Formats/NumPy.h"

using namespace amp;

static void check(const rt::Tensor &tensor) {
  fuzz::require(rt::checkedByteSize(tensor.type, tensor.dims) ==
                    std::ssize(tensor.data),
                "an array's bytes do not fit its shape");
}

bool fuzz::feed(const Parts &parts) {
  rt::Expected<rt::Tensor> first = readNpy(save("x.npy", parts.front().bytes));
  if (first.ok())
    check(*first);
  Refusals refusals;
  auto arrays = readNpz(save("x.npz", makeZip(parts)), &refusals);
  if (arrays.ok())
    for (const NamedTensor &array : *arrays)
      check(array.tensor);
  return arrays.ok();
}

/// Replaces a number in the header, and keeps the header's length right.
bool fuzz::mutate(Part &part, const std::string &donor, Random &random) {
  static constexpr size_t kLengthAt = 8, kHeaderAt = 10;
  static constexpr const char *kDigits = "0123456789";
  std::string &bytes = part.bytes;
  size_t end = bytes.find('}', kHeaderAt);
  if (part.name.empty() || end == std::string::npos || random() % 2)
    return false;
  size_t at = bytes.find_first_of(kDigits, kHeaderAt + random() % end);
  if (at > end)
    return false;
  size_t size = bytes.size();
  bytes.replace(at, bytes.find_first_not_of(kDigits, at) - at,
                std::to_string(mutateInteger(1, random)) +
                    (random() % 4 ? "" : ", 1"));
  bytes[kLengthAt] = static_cast<char>(bytes[kLengthAt] + bytes.size() - size);
  return true;
}
