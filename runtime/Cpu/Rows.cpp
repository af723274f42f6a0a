#include "Cpu/Rows.h"

#include "amp/Runtime/Threads.h"

namespace amp::rt::cpu {

void copyRows(const Rows &from, const std::byte *source, const Rows &to,
              std::byte *destination) {
  int64_t fromWidth = byteWidth(from.type), toWidth = byteWidth(to.type);
  int64_t rows = from.batch * from.count;
  int64_t bytes = from.packedBytes() + to.packedBytes();
  auto copy = [&](int64_t fromIndex, int64_t toIndex, int64_t count) {
    convertElements(from.type, source + fromIndex * fromWidth, to.type,
                    destination + toIndex * toWidth, count);
  };
  if (from.isPacked() && to.isPacked())
    return parallelFor(
        rows * from.length, bytes,
        [&](int64_t begin, int64_t end) { copy(begin, begin, end - begin); });
  parallelFor(rows, bytes, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      int64_t batch = i / from.count, row = i % from.count;
      copy(batch * from.batchStride + row * from.rowStride,
           batch * to.batchStride + row * to.rowStride, from.length);
    }
  });
}

} // namespace amp::rt::cpu
