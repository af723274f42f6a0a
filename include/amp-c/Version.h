// The version of the C API. A program works, and need not be built again, with
// any library that has its major version and at least its minor one.
#pragma once

#define AMP_API_VERSION_MAJOR 1
#define AMP_API_VERSION_MINOR 1

#ifdef __cplusplus
extern "C" {
#endif

/// Those of the library that is loaded.
int ampApiVersionMajor(void);
int ampApiVersionMinor(void);

/// The release of amp-opt, such as "0.1.0". The string is never freed.
const char *ampReleaseVersion(void);

#ifdef __cplusplus
}
#endif
