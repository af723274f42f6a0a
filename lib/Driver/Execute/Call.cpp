#include "Execute/Call.h"

#include "amp/Dialect/Constants.h"

namespace amp::exec {

const Array &Datum::getTensor() const {
  if (!tensor)
    fail("it is given {0} where it needs a tensor",
         sequence ? "a sequence" : "nothing");
  return *tensor;
}

const Sequence &Datum::getSequence() const {
  if (!sequence)
    fail("it is given {0} where it needs a sequence",
         tensor ? "a tensor" : "nothing");
  return *sequence;
}

const Array &Call::operator[](size_t index) const {
  if (index >= operands.size())
    fail("it lacks input {0}", index);
  return operands[index].getTensor();
}

DType Call::getResultType(unsigned index) const {
  if (index >= op->getNumResults() ||
      !isPlainElement(getElementType(op->getResult(index))))
    fail("the type of its output {0} is not known", index);
  return codegen::toDType(getElementType(op->getResult(index)));
}

} // namespace amp::exec
