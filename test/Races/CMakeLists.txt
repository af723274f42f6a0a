# The programs of test_races.py, which builds them.
include(AmpSanitize)

add_library(RacesMain OBJECT threads.c)
target_compile_options(RacesMain PRIVATE -g)

add_executable(threads-plain)
target_link_libraries(threads-plain PRIVATE RacesMain amp Threads::Threads)

# amp_tsan_program(NAME COPIES...): the program, with COPIES in place of their originals.
function(amp_tsan_program name)
  add_executable(${name})
  target_link_libraries(${name} PRIVATE RacesMain ${ARGN} AmpTools)
  # MLIR also names libLLVM.so, whose globals would be destroyed twice beside the static ones.
  target_link_options(${name} PRIVATE -fsanitize=thread -Wl,--as-needed)
endfunction()

# These hold all of our state that threads share and that changes.
amp_sanitized_copy(TsanTools AmpTools THREADS EXCEPT "/(AmpOpt|AmpRun|CommandLine|Version).cpp")
amp_sanitized_copy(TsanRuntime AmpRuntime THREADS)
set(driver "/Driver/[^/]*$|/Session/")
set(codegen "/Targets/")
amp_sanitized_copy(TsanDriver AmpDriver THREADS ONLY ${driver})
amp_sanitized_copy(TsanCodegen AmpCodegen THREADS ONLY ${codegen})
set(shared TsanTools TsanRuntime TsanDriver TsanCodegen)
amp_tsan_program(threads-tsan ${shared})

amp_sanitized_copy(TsanDriverRest AmpDriver THREADS EXCEPT ${driver})
amp_sanitized_copy(TsanCodegenRest AmpCodegen THREADS EXCEPT ${codegen})
set(rest TsanDriverRest TsanCodegenRest)
foreach(part Dialect Analysis Passes Edits Import NumPy Onnx TensorFlow Torch)
  amp_sanitized_copy(Tsan${part} Amp${part} THREADS)
  list(APPEND rest Tsan${part})
endforeach()
amp_tsan_program(threads-tsan-all ${shared} ${rest})

set_target_properties(threads-plain threads-tsan threads-tsan-all PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/races)
