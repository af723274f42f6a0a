// Mutations of numbers and of JSON.

#include "Support/Fuzz.h"

#include <cmath>
#include <nlohmann/json.hpp>

using namespace amp::fuzz;
using Json = nlohmann::json;

int64_t amp::fuzz::mutateInteger(int64_t value, Random &random) {
  static constexpr int64_t kEdges[] = {
      64,        65,        256,       65536,     INT32_MAX, INT32_MIN,
      1LL << 32, 1LL << 48, 1LL << 62, INT64_MAX, INT64_MIN, INT64_MIN + 1};
  switch (random() % 4) {
  case 0:
    return pick(kEdges, random);
  case 1:
    return static_cast<int64_t>(static_cast<uint64_t>(value) +
                                (random() % 2 ? 1 : -1));
  default:
    return static_cast<int64_t>(random() % 16) - 3;
  }
}

double amp::fuzz::mutateReal(Random &random) {
  static constexpr double kEdges[] = {0,    -1,     0.5,      2,         1e-30,
                                      1e20, -1e300, INFINITY, -INFINITY, NAN};
  return pick(kEdges, random);
}

namespace {
/// A value, and the key of the nearest object's member that it is in.
struct Place {
  Json *value;
  std::string key;
};
} // namespace

static std::vector<Place> listPlaces(Json &root) {
  std::vector<Place> places = {{&root, ""}};
  for (size_t i = 0; i < places.size(); ++i)
    if (Json &value = *places[i].value; value.is_structured())
      for (auto member = value.begin(); member != value.end(); ++member)
        places.push_back({&*member, value.is_object() ? member.key()
                                                      : places[i].key + "[]"});
  return places;
}

static void mutateMembers(Json &value, const Json &alike, Random &random) {
  auto any = [&](auto &of) {
    return std::next(of.begin(), static_cast<int>(random() % of.size()));
  };
  if (!value.empty() && (random() % 2 || alike.empty())) {
    value.erase(any(value));
  } else if (alike.type() == value.type() && !alike.empty()) {
    auto member = any(alike);
    if (value.is_object())
      value[member.key()] = *member;
    else
      value.insert(value.empty() ? value.end() : any(value), *member);
  }
}

/// Copying and printing recurse, so deep text is left to mutations of bytes.
static bool mayBeDeep(const std::string &text) {
  static constexpr int kDeepest = 300;
  int depth = 0;
  for (char letter : text) {
    depth +=
        (letter == '[' || letter == '{') - (letter == ']' || letter == '}');
    if (std::abs(depth) > kDeepest)
      return true;
  }
  return false;
}

bool amp::fuzz::mutateJson(std::string &text, const std::string &donor,
                           Random &random) {
  if (mayBeDeep(text) || mayBeDeep(donor))
    return false;
  Json root = Json::parse(text, nullptr, /*allow_exceptions=*/false),
       other = Json::parse(donor, nullptr, /*allow_exceptions=*/false);
  if (root.is_discarded() || other.is_discarded())
    return false;
  std::vector<Place> places = listPlaces(root), offers = listPlaces(other);
  const Place &place = pickFairly(places, &Place::key, random);
  Json &value = *place.value;
  if (random() % 16 != 0)
    std::erase_if(offers,
                  [&](const Place &offer) { return offer.key != place.key; });
  const Json &alike = offers.empty() ? other : *pick(offers, random).value;

  if (random() % 32 == 0) {
    const Json odd[] = {nullptr,       true,           1.5,        "",
                        Json::array(), Json::object(), UINT64_MAX, 1e300};
    value = pick(odd, random);
  } else if (random() % (value.is_string() ? 8 : 2) != 0 || value.is_null()) {
    value = alike;
  } else if (value.is_structured()) {
    mutateMembers(value, alike, random);
  } else if (value.is_number_integer()) {
    value = mutateInteger(value.get<int64_t>(), random);
  } else if (value.is_number()) {
    double real = mutateReal(random);
    // As PyTorch spells them.
    value = std::isfinite(real) ? Json(real)
                                : Json(std::isnan(real) ? "NaN" : "Infinity");
  } else if (value.is_boolean()) {
    value = !value.get<bool>();
  } else {
    mutateBytes(value.get_ref<std::string &>());
  }
  text = root.dump(-1, ' ', false, Json::error_handler_t::replace);
  return true;
}
