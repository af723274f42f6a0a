#include "amp-c/Version.h"

int ampApiVersionMajor() { return AMP_API_VERSION_MAJOR; }

int ampApiVersionMinor() { return AMP_API_VERSION_MINOR; }

const char *ampReleaseVersion() { return AMP_VERSION; }
