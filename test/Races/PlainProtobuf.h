// Under TSan, protobuf adds a member to each message, and they would no longer
// have the layout that libonnx and libprotobuf were built with.
#pragma once

#include <absl/base/config.h>

#undef ABSL_HAVE_THREAD_SANITIZER
