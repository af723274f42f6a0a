#include "TensorWriter.h"

using namespace mlir;
using namespace amp;
using namespace amp::onnx_format;
using onnx::TensorProto;

static constexpr size_t kAlignment = 64;
static constexpr size_t kBufferBytes = size_t{16} << 20;

static void setPlace(TensorProto &tensor, uint64_t offset, uint64_t size) {
  tensor.set_data_location(TensorProto::EXTERNAL);
  tensor.clear_external_data();
  // Until `finish`, an empty location marks a tensor that has been written.
  for (const auto &[key, value] : {std::pair{"location", std::string()},
                                   {"offset", std::to_string(offset)},
                                   {"length", std::to_string(size)}}) {
    onnx::StringStringEntryProto *entry = tensor.add_external_data();
    entry->set_key(key);
    entry->set_value(value);
  }
}

static bool isWritten(const TensorProto &tensor) {
  return llvm::none_of(tensor.external_data(), [](const auto &entry) {
    return entry.key() == "location" && !entry.value().empty();
  });
}

uint64_t TensorWriter::append(const ConstantReader &read, uint64_t size) {
  data->write_zeros(llvm::alignTo(data->tell(), kAlignment) - data->tell());
  uint64_t start = data->tell();
  buffer.resize(std::clamp<size_t>(size, buffer.size(), kBufferBytes));
  for (uint64_t done = 0; done < size; done += buffer.size()) {
    auto piece = MutableArrayRef(buffer).take_front(size - done);
    readInParallel(read, done, piece);
    data->write(piece.data(), piece.size());
    countAsDone(*source.getContext(), piece.size());
  }
  return start;
}

uint64_t TensorWriter::appendOnce(const Source &key, const ConstantReader &read,
                                  uint64_t size) {
  auto [entry, isNew] = written.try_emplace(key);
  if (isNew)
    entry->second = append(read, size);
  return entry->second;
}

void TensorWriter::store(ElementsAttr elements, TensorProto &tensor) {
  uint64_t size =
      elements.getNumElements() * getByteWidth(elements.getElementType());
  if (!data || size < kSmallestExternal ||
      (tensor.has_data_type() && !liesOutside(tensor))) {
    exportTensor(elements, tensor);
    return countAsDone(*source.getContext(), size);
  }
  FailureOr<ExternalData::Place> place = failure();
  if (liesOutside(tensor) &&
      importElement(tensor.data_type(), source.getContext()).isF32() &&
      isLow(elements.getElementType()))
    place = source.locate(tensor);
  ConstantReader read = amp::getReader(elements);
  uint64_t offset =
      failed(place)
          ? append(read, size)
          : appendOnce({*place, exportElement(elements.getElementType())}, read,
                       size);
  resetTensor(elements.getShapedType(), tensor);
  setPlace(tensor, offset, size);
}

LogicalResult TensorWriter::finish(onnx::ModelProto &model,
                                   StringRef location) {
  if (!data)
    return success();
  bool isSound = true, overflows = model.ByteSizeLong() > INT_MAX;

  forEachTensor(model, [&](TensorProto &tensor) {
    if (overflows && tensor.raw_data().size() >= kSmallestExternal) {
      std::string bytes = std::move(*tensor.mutable_raw_data());
      tensor.clear_raw_data();
      auto read = [&](size_t offset, MutableArrayRef<char> room) {
        return ArrayRef(bytes.data() + offset, room.size());
      };
      setPlace(tensor, append(read, bytes.size()), bytes.size());
    }
    if (!isSound || !liesOutside(tensor))
      return;
    if (!isWritten(tensor)) {
      FailureOr<ExternalData::Place> place = source.locate(tensor);
      isSound = succeeded(place);
      if (!isSound)
        return;
      setPlace(tensor,
               appendOnce({*place, TensorProto::UNDEFINED},
                          source.getReader(*place), place->size),
               place->size);
    }
    tensor.mutable_external_data(0)->set_value(location.str());
  });
  return success(isSound && succeeded(source.checkReads()));
}
