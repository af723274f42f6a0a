#include "ConstantStore.h"
#include "amp/Dialect/Ops.h"
#include "mlir/IR/BuiltinDialect.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/Support/Threading.h"

#include <future>

using namespace mlir;
using namespace amp;

ConstantStore &ConstantStore::of(MLIRContext *context) {
  return *context->getOrLoadDialect<AmpDialect>()
              ->getRegisteredInterface<ConstantStore>();
}

void amp::deferConstants(MLIRContext &context) {
  ConstantStore::of(&context).defers = true;
}

void amp::watchConstants(MLIRContext &context,
                         std::function<void(size_t)> watcher) {
  ConstantStore::of(&context).watcher = std::move(watcher);
}

void amp::countAsDone(MLIRContext &context, size_t bytes) {
  if (const auto &watcher = ConstantStore::of(&context).watcher)
    watcher(bytes);
}

void amp::forEachPiece(size_t size, function_ref<void(size_t, size_t)> visit) {
  // Beyond a few threads it is memory that sets the pace.
  static constexpr size_t kLeastPerThread = 8, kMostThreads = 8;
  static const size_t kCores =
      llvm::hardware_concurrency().compute_thread_count();
  std::atomic<size_t> next = 0;
  auto work = [&] {
    for (size_t start = next.fetch_add(kPieceBytes); start < size;
         start = next.fetch_add(kPieceBytes))
      visit(start, std::min(kPieceBytes, size - start));
  };
  // A pool would outlive the call, and break a host that forks.
  std::vector<std::future<void>> others;
  while (others.size() + 1 <
         std::min({size / kPieceBytes / kLeastPerThread, kCores, kMostThreads}))
    others.push_back(std::async(work));
  work();
  for (std::future<void> &other : others)
    other.get();
}

void amp::readInParallel(const ConstantReader &read, size_t offset,
                         MutableArrayRef<char> bytes) {
  forEachPiece(bytes.size(), [&](size_t start, size_t size) {
    MutableArrayRef<char> room = bytes.slice(start, size);
    if (ArrayRef<char> piece = read(offset + start, room);
        piece.data() != room.data())
      llvm::copy(piece, room.begin());
  });
}

ConstantBytes amp::readWhole(const ConstantReader &read, size_t size) {
  auto storage =
      std::make_shared_for_overwrite<double[]>(size / sizeof(double) + 1);
  MutableArrayRef bytes(reinterpret_cast<char *>(storage.get()), size);
  readInParallel(read, 0, bytes);
  return {bytes, std::move(storage)};
}

ElementsAttr amp::readElements(RankedTensorType type, StringRef name,
                               ConstantReader read) {
  MLIRContext *context = type.getContext();
  if (type.getNumElements() <= kLargeConstant ||
      !ConstantStore::of(context).defers)
    return makeElements(type, name, readWhole(read, getByteSize(type)));
  auto elements = DenseResourceElementsAttr::get(
      type, DenseResourceElementsHandle::getManagerInterface(context).insert(
                makeResourceKey(name)));
  ConstantStore::of(context).readers[elements] = std::move(read);
  return elements;
}

ConstantReader amp::getReader(ElementsAttr elements) {
  if (elements.getNumElements() > kLargeConstant)
    if (ConstantReader read =
            ConstantStore::of(elements.getContext()).readers.lookup(elements))
      return read;
  return
      [data = getBytes(elements)](size_t offset, MutableArrayRef<char> room) {
        return data.bytes.slice(offset, room.size());
      };
}
