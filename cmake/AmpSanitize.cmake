# Second copies of libraries, for the fuzzers and for ThreadSanitizer.

set(AMP_SANITIZERS -fsanitize=address,undefined -fno-sanitize=vptr,function)

# Neither Ninja nor ccache reads these lists, so their digest goes into each command.
set(_amp_unchecked ${CMAKE_CURRENT_LIST_DIR}/Unsanitized.txt)
set(_amp_uncovered ${CMAKE_CURRENT_LIST_DIR}/Uncovered.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${_amp_unchecked} ${_amp_uncovered})
file(MD5 ${_amp_unchecked} _amp_first)
file(MD5 ${_amp_uncovered} _amp_second)

# amp_sanitized_copy(NAME LIBRARY [THREADS] [ONLY REGEX] [EXCEPT REGEX]): LIBRARY's sources again,
# under ASan and UBSan, with libFuzzer's coverage and with assertions; or with THREADS, under
# TSan. A program that links NAME gets these objects, and the rest of LIBRARY as it is.
#
# They are compiled as one file, without optimisation, which takes a fraction of the time. So two
# of them cannot use one file-local name for different things.
function(amp_sanitized_copy name library)
  cmake_parse_arguments(PARSE_ARGV 2 arg THREADS "ONLY;EXCEPT" "")
  get_target_property(folder ${library} SOURCE_DIR)
  get_target_property(sources ${library} SOURCES)
  list(TRANSFORM sources PREPEND ${folder}/ REGEX "^[^/]")
  if(arg_ONLY)
    list(FILTER sources INCLUDE REGEX ${arg_ONLY})
  endif()
  if(arg_EXCEPT)
    list(FILTER sources EXCLUDE REGEX ${arg_EXCEPT})
  endif()

  add_library(${name} OBJECT ${sources})
  add_dependencies(${name} amp-headers)
  set_target_properties(${name} PROPERTIES
    UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 EXPORT_COMPILE_COMMANDS OFF)
  target_include_directories(${name} SYSTEM PRIVATE
    $<TARGET_PROPERTY:${library},INCLUDE_DIRECTORIES>)
  target_compile_definitions(${name} PRIVATE $<TARGET_PROPERTY:${library},COMPILE_DEFINITIONS>
    # Under ASan, Abseil's tables would get another layout than its library has.
    NDEBUG_SANITIZER _GLIBCXX_ASSERTIONS)
  target_compile_options(${name} PRIVATE -O0 -w -gline-tables-only)
  if(arg_THREADS)
    target_compile_options(${name} PRIVATE -fsanitize=thread)
  else()
    target_compile_options(${name} PRIVATE -UNDEBUG
      ${AMP_SANITIZERS} -fsanitize=fuzzer-no-link -fno-sanitize-recover=all
      -fsanitize-ignorelist=${_amp_unchecked}
      -fsanitize-coverage-ignorelist=${_amp_uncovered} -frandom-seed=${_amp_first}${_amp_second})
  endif()

  # The sources count on the headers that their library precompiles.
  get_target_property(owner ${library} PRECOMPILE_HEADERS_REUSE_FROM)
  if(NOT owner)
    set(owner ${library})
  endif()
  get_target_property(headers ${owner} PRECOMPILE_HEADERS)
  if(headers)
    list(TRANSFORM headers REPLACE "^<?([^>]+)>?$" "SHELL:-include \\1")
    target_compile_options(${name} PRIVATE ${headers})
  endif()
endfunction()
