// Mutations of protobuf messages, by reflection.

#include "Support/Models.h"

#include <google/protobuf/message.h>
#include <google/protobuf/reflection.h>

using namespace amp::fuzz;
using google::protobuf::Message;
using Field = google::protobuf::FieldDescriptor;

namespace {
/// A field of a message, or one element of it.
struct Slot {
  Message *owner;
  const Field *field;
  int index = -1;

  const google::protobuf::Reflection &access() const {
    return *owner->GetReflection();
  }
  Message &getMessage() const {
    return index < 0 ? *access().MutableMessage(owner, field)
                     : *access().MutableRepeatedMessage(owner, field, index);
  }
  std::string getString() const {
    return index < 0 ? access().GetString(*owner, field)
                     : access().GetRepeatedString(*owner, field, index);
  }
};
} // namespace

static std::vector<Slot> listSlots(Message &root) {
  std::vector<Slot> slots;
  for (std::vector<Message *> pending = {&root}; !pending.empty();) {
    Message *owner = pending.back();
    pending.pop_back();
    std::vector<const Field *> fields;
    owner->GetReflection()->ListFields(*owner, &fields);
    for (const Field *field : fields) {
      int count = field->is_repeated()
                      ? owner->GetReflection()->FieldSize(*owner, field)
                      : 0;
      for (int index = count ? 0 : -1; index < count; ++index) {
        slots.push_back({owner, field, index});
        if (field->message_type())
          pending.push_back(&slots.back().getMessage());
      }
    }
  }
  return slots;
}

/// Sets a slot. In a repeated field, one with no index is a new last element.
#define AMP_SET(Kind, value)                                                   \
  (!field->is_repeated() ? access.Set##Kind(owner, field, value)               \
   : index < 0           ? access.Add##Kind(owner, field, value)               \
                         : access.SetRepeated##Kind(owner, field, index, value))

static void change(const Slot &slot, std::vector<Slot> offers, Random &random) {
  auto [owner, field, index] = slot;
  const auto &access = slot.access();
  // One field's names are what another's refer to.
  bool isLoose = field->message_type() || random() % 3 == 0;
  std::erase_if(offers, [&, field = field](const Slot &offer) {
    return isLoose ? offer.field->cpp_type() != field->cpp_type() ||
                         offer.field->message_type() != field->message_type()
                   : offer.field != field;
  });
  int64_t number = mutateInteger(1, random);
  switch (field->cpp_type()) {
  case Field::CPPTYPE_INT32:
    return AMP_SET(Int32, static_cast<int32_t>(number));
  case Field::CPPTYPE_INT64:
    return AMP_SET(Int64, number);
  case Field::CPPTYPE_UINT32:
    return AMP_SET(UInt32, static_cast<uint32_t>(number));
  case Field::CPPTYPE_UINT64:
    return AMP_SET(UInt64, number);
  case Field::CPPTYPE_DOUBLE:
    return AMP_SET(Double, mutateReal(random));
  case Field::CPPTYPE_FLOAT:
    return AMP_SET(Float, static_cast<float>(mutateReal(random)));
  case Field::CPPTYPE_BOOL:
    return AMP_SET(Bool, random() % 2);
  case Field::CPPTYPE_ENUM: {
    // The early values are the common ones.
    const auto &values = *field->enum_type();
    int count = std::min(values.value_count(), random() % 4 ? 24 : INT_MAX);
    return AMP_SET(Enum, values.value(static_cast<int>(random() % count)));
  }
  case Field::CPPTYPE_STRING: {
    std::string text = offers.empty() ? "" : pick(offers, random).getString();
    if (random() % 8 == 0)
      mutateBytes(text);
    return AMP_SET(String, text);
  }
  case Field::CPPTYPE_MESSAGE:
    Message &message = field->is_repeated() && index < 0
                           ? *access.AddMessage(owner, field)
                           : slot.getMessage();
    if (!offers.empty())
      message.CopyFrom(pick(offers, random).getMessage());
  }
}

static void remove(const Slot &slot) {
  auto [owner, field, index] = slot;
  if (index < 0)
    return slot.access().ClearField(owner, field);
  for (; index + 1 < slot.access().FieldSize(*owner, field); ++index)
    slot.access().SwapElements(owner, field, index, index + 1);
  slot.access().RemoveLast(owner, field);
}

bool amp::fuzz::mutateMessage(const Message &kind, std::string &bytes,
                              const std::string &donor, Random &random) {
  std::unique_ptr<Message> root(kind.New()), other(kind.New());
  if (!root->ParseFromString(bytes) || !other->ParseFromString(donor))
    return false;
  std::vector<Slot> slots = listSlots(*root);
  if (slots.empty())
    return false;
  Slot slot = pickFairly(slots, &Slot::field, random);
  unsigned choice = random() % 10;
  if (choice == 0) {
    remove(slot);
  } else if (choice == 1 && slot.index > 0) {
    slot.access().SwapElements(slot.owner, slot.field, slot.index,
                               static_cast<int>(random() % slot.index));
  } else {
    const auto &type = *slot.owner->GetDescriptor();
    if (choice == 2)
      slot.field = type.field(static_cast<int>(random() % type.field_count()));
    if (choice == 2 || choice == 3)
      slot.index = -1;
    change(slot, listSlots(*other), random);
  }
  return root->SerializeToString(&bytes);
}
