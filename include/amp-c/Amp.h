// The whole C API of libamp.so. docs/c-api.md is its manual.
#pragma once

#include "Convert.h"
#include "Reply.h"
#include "Session.h"
#include "Version.h"
