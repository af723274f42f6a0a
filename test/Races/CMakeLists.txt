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
  target_link_options(${name} PRIVATE -fsanitize=thread
    -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/hidden.map)
  set_target_properties(${name} PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/hidden.map)
endfunction()

# Every test run instruments the files that hold or use what threads share and change: the
# boundary, the jobs and their outputs, the disk cache, LLVM's targets, and the devices.
set(in_Tools "/(Convert|Isolation|Reply|Session).cpp")
set(in_Driver "/(Convert|Diagnostics|HiddenFolder|Job|OutputFiles|Session).cpp")
set(in_Codegen "/Targets/(Cache|Lowering).cpp")
set(in_Runtime "/(DiskCache|CpuBackend|DnnlTask|CudaBackend|Device|Nvtx|Symbols|Tuner).cpp")
foreach(part Tools Driver Codegen Runtime)
  amp_sanitized_copy(Tsan${part} Amp${part} THREADS ONLY ${in_${part}})
  list(APPEND shared Tsan${part})
  # The program has no command line.
  amp_sanitized_copy(Tsan${part}Rest Amp${part} THREADS
    EXCEPT "${in_${part}}|/libamp/(AmpOpt|AmpRun|CommandLine|Version).cpp")
  list(APPEND rest Tsan${part}Rest)
endforeach()
amp_tsan_program(threads-tsan ${shared})

target_compile_definitions(TsanCodegenRest PRIVATE AMP_LIBDEVICE="${AMP_LIBDEVICE}")
foreach(part Dialect Upstream Analysis Passes Edits Import NumPy Onnx TensorFlow Torch)
  amp_sanitized_copy(Tsan${part} Amp${part} THREADS)
  list(APPEND rest Tsan${part})
endforeach()
foreach(copy TsanOnnx TsanTensorFlow)
  target_compile_options(${copy} BEFORE PRIVATE
    "SHELL:-include \"${CMAKE_CURRENT_SOURCE_DIR}/PlainProtobuf.h\"")
endforeach()
amp_tsan_program(threads-tsan-all ${shared} ${rest})

set_target_properties(threads-plain threads-tsan threads-tsan-all PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/races)
