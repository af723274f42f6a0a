// The limits of the readers, which the analyses and the runtime share.
#pragma once

#include "amp/Support/Limits.h"
