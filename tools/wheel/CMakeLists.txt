# What scikit-build-core builds. The compiler itself comes from conda-forge, so this project
# needs none: it has ./dev create the toolchain and build the tools, and then bundles them.
cmake_minimum_required(VERSION 3.20)
project(amp-opt-wheel LANGUAGES NONE)

if(NOT CMAKE_HOST_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "amp-opt needs x86-64 Linux, not ${CMAKE_HOST_SYSTEM_NAME}")
endif()

get_filename_component(root ../.. ABSOLUTE)
set(AMP_BUILD_DIR "${root}/build" CACHE PATH "Where the tools are built")
# An active conda environment sets these, and the wheel would then take its libraries or flags.
set(cleared CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH
  CMAKE_PREFIX_PATH CMAKE_TOOLCHAIN_FILE CMAKE_BUILD_TYPE)
list(TRANSFORM cleared PREPEND --unset=)
set(dev ${CMAKE_COMMAND} -E env ${cleared} "AMP_BUILD_DIR=${AMP_BUILD_DIR}"
  "AMP_RATTLER_PYTHON=${Python_EXECUTABLE}" bash "${root}/dev")
set(staged "${PROJECT_BINARY_DIR}/staged")

add_custom_target(tools ALL
  COMMAND ${dev} build amp-opt amp-run
  COMMAND ${CMAKE_COMMAND} -E rm -rf "${staged}"
  COMMAND ${dev} exec python "${PROJECT_SOURCE_DIR}/stage.py"
          "${staged}/amp_opt" "${staged}/licenses"
  USES_TERMINAL VERBATIM)

install(DIRECTORY "${staged}/amp_opt" DESTINATION . USE_SOURCE_PERMISSIONS)
install(DIRECTORY "${root}/include/amp-c" DESTINATION amp_opt/include)
install(DIRECTORY "${staged}/licenses" DESTINATION "${SKBUILD_METADATA_DIR}")
install(FILES _amp_opt_tools.py DESTINATION .)
