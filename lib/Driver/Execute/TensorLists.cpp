// TensorFlow's tensor lists. An item that was never set has a size of -1, and
// reads as zeros.
#include "Execute/Call.h"

using namespace mlir;

namespace amp::exec {

/// Room for more items than this is never reserved by a real model.
static constexpr int64_t kMostItems = 1 << 24;

static bool isUnset(const Array &item) {
  return item.rank() == 1 && item.dims[0] < 0;
}

static Sequence reserve(Sequence items, int64_t count) {
  if (count < 0 || count > kMostItems)
    fail("it cannot hold {0} items", count);
  Array unset;
  unset.dims = {-1};
  items.resize(count, unset);
  return items;
}

static const Sequence &getList(const Call &call) {
  if (call.operands.empty())
    fail("it lacks its list");
  return call.operands[0].getSequence();
}

static int64_t getIndex(const Call &call, int64_t size) {
  int64_t index = readInt(call[1], "index");
  if (index < 0 || index >= size)
    fail("it takes item {0} of a list of {1}", index, size);
  return index;
}

/// The shape of an item: another's, or else what the op's last operand states.
static Dims getItemShape(const Call &call) {
  const Sequence &items = getList(call);
  if (auto other = llvm::find_if_not(items, isUnset); other != items.end())
    return other->dims;
  Dims dims = call.readInts(call.operands.size() - 1);
  if (llvm::any_of(dims, [](int64_t size) { return size < 0; }))
    fail("no item of its list is set, and their shape is not known");
  return dims;
}

static Array readItem(const Call &call, const Array &item) {
  return isUnset(item)
             ? allocate(call.getResultType(call.op->getNumResults() - 1),
                        getItemShape(call))
             : item;
}

static Data setItem(const Call &call) {
  Sequence items = getList(call);
  if (int64_t index = readInt(call[1], "index");
      call.getInt("resize_if_index_out_of_bounds") &&
      index >= std::ssize(items))
    items = reserve(std::move(items), std::min(index, kMostItems) + 1);
  items[getIndex(call, std::ssize(items))] = call[2];
  return {std::move(items)};
}

static Data stackItems(const Call &call) {
  Sequence rows;
  for (const Array &item : getList(call))
    rows.push_back(insertAxis(readItem(call, item), 0));
  if (!rows.empty())
    return {concatenate(rows, 0)};
  Dims dims = getItemShape(call);
  dims.insert(dims.begin(), 0);
  return {allocate(call.getResultType(), dims)};
}

static Data splitRows(const Call &call) {
  checkAxis(0, call[0].rank());
  Sequence items;
  for (int64_t row = 0; row < call[0].dims[0]; ++row)
    items.push_back(pickSlice(call[0], 0, row));
  return {std::move(items)};
}

static Data popItem(const Call &call) {
  const Sequence &items = getList(call);
  if (items.empty())
    fail("its list is empty");
  return {Sequence(items.begin(), items.end() - 1),
          readItem(call, items.back())};
}

/// TensorFlow 1's array is its ops' last operand.
static const Sequence &getArray(const Call &call) {
  if (call.operands.empty())
    fail("it lacks its array");
  return call.operands.back().getSequence();
}

static Data writeArray(const Call &call) {
  Sequence items = getArray(call);
  Dims indices = call.readInts(1);
  bool isOne = call[1].rank() == 0;
  if (!isOne && (call[2].rank() == 0 || call[2].dims[0] != std::ssize(indices)))
    fail("it has {0} indices for {1}", indices.size(),
         rt::toString(call[2].dims));
  for (auto [row, index] : llvm::enumerate(indices)) {
    if (index < 0 || index >= std::ssize(items))
      items = reserve(std::move(items),
                      index < 0 ? index : std::min(index, kMostItems) + 1);
    items[index] =
        isOne ? call[2] : pickSlice(call[2], 0, static_cast<int64_t>(row));
  }
  return {std::move(items)};
}

static Data readArray(const Call &call) {
  const Sequence &items = getArray(call);
  Sequence rows;
  for (int64_t index : call.readInts(1)) {
    if (index < 0 || index >= std::ssize(items) || isUnset(items[index]))
      fail("it reads item {0}, which was never written", index);
    if (call[1].rank() == 0)
      return {items[index]};
    rows.push_back(insertAxis(items[index], 0));
  }
  if (rows.empty())
    fail("it gathers no items, so their shape is not known");
  return {concatenate(rows, 0)};
}

Routine findTensorListRoutine(StringRef kind) {
  static const llvm::StringMap<Routine> kRoutines = {
      {"EmptyTensorList", [](const Call &) -> Data { return {Sequence()}; }},
      {"TensorArrayGatherV3", readArray},
      {"TensorArrayReadV3", readArray},
      {"TensorArrayScatterV3", writeArray},
      {"TensorArraySizeV3",
       [](const Call &call) -> Data {
         return {makeScalar(static_cast<double>(getArray(call).size()),
                            DType::I32)};
       }},
      {"TensorArrayV3",
       [](const Call &call) -> Data {
         return {Datum(), reserve({}, readInt(call[0], "size"))};
       }},
      {"TensorArrayWriteV3", writeArray},
      {"TensorListFromTensor", splitRows},
      {"TensorListGetItem",
       [](const Call &call) -> Data {
         return {readItem(
             call, getList(call)[getIndex(call, std::ssize(getList(call)))])};
       }},
      {"TensorListLength",
       [](const Call &call) -> Data {
         return {
             makeScalar(static_cast<double>(getList(call).size()), DType::I32)};
       }},
      {"TensorListPopBack", popItem},
      {"TensorListPushBack",
       [](const Call &call) -> Data {
         Sequence items = getList(call);
         items.push_back(call[1]);
         return {std::move(items)};
       }},
      {"TensorListReserve",
       [](const Call &call) -> Data {
         return {reserve({}, readInt(call[1], "size"))};
       }},
      {"TensorListSetItem", setItem},
      {"TensorListStack", stackItems}};
  return kRoutines.lookup(kind);
}

} // namespace amp::exec
