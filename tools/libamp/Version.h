// What --version and --devices print.
#pragma once

#include "llvm/Support/raw_ostream.h"

namespace amp {

void printVersion(llvm::raw_ostream &os);
void printDevices(llvm::raw_ostream &os);

} // namespace amp
