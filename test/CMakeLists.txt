find_package(GTest REQUIRED CONFIG)

# amp_unit_test(NAME SOURCES... LINK LIBRARIES...): a GoogleTest program. `./dev test` runs
# every program in the build's test/unit folder.
function(amp_unit_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" LINK)
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE ${arg_LINK} GTest::gmock GTest::gtest_main)
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/unit)
endfunction()

add_subdirectory(Analysis)
add_subdirectory(CudaDouble)
add_subdirectory(Driver)
add_subdirectory(Runtime)
add_subdirectory(Fuzz EXCLUDE_FROM_ALL)
add_subdirectory(Races EXCLUDE_FROM_ALL)
