# The fuzzers, which only `./dev fuzz` builds.
include(AmpSanitize)
find_package(ZLIB REQUIRED)
include_directories(.)

amp_library(FuzzSupport Support/Main.cpp Support/Mutate.cpp Support/Zip.cpp
  LINK nlohmann_json::nlohmann_json ZLIB::ZLIB)
target_compile_options(FuzzSupport PRIVATE -O1)
amp_mlir_library(FuzzModels Support/Messages.cpp Support/Models.cpp
  LINK FuzzSupport AmpEdits protobuf::libprotobuf)

# amp_fuzzer(NAME HARNESS SANITIZED...): the program fuzz-NAME, in the build's test/fuzz folder.
function(amp_fuzzer name harness)
  add_executable(fuzz-${name})
  target_link_libraries(fuzz-${name} PRIVATE ${ARGN} ${harness} FuzzSupport)
  target_link_options(fuzz-${name} PRIVATE ${AMP_SANITIZERS} -fsanitize=fuzzer -Wl,--as-needed)
  set_target_properties(fuzz-${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/fuzz)
endfunction()

amp_library(FuzzCanary FuzzCanary.cpp)
amp_sanitized_copy(SanitizedCanary FuzzCanary)
amp_fuzzer(canary FuzzCanary SanitizedCanary)

amp_library(FuzzNpz FuzzNpz.cpp LINK AmpNumPy)
amp_sanitized_copy(SanitizedNumPy AmpNumPy)
amp_fuzzer(npz FuzzNpz SanitizedNumPy)

amp_library(FuzzPlan FuzzPlan.cpp LINK AmpRuntime)
amp_sanitized_copy(SanitizedPlan AmpRuntime ONLY "/Plan/|/Tensor.cpp")
amp_fuzzer(plan FuzzPlan SanitizedPlan)

amp_mlir_library(FuzzPolicy FuzzPolicy.cpp LINK FuzzModels AmpAnalysis)
target_include_directories(FuzzPolicy PRIVATE ${PROJECT_SOURCE_DIR}/lib/Driver)
amp_sanitized_copy(SanitizedPolicy AmpDriver ONLY "/Choices/(JsonTree|Reader|Writer)")
amp_fuzzer(policy FuzzPolicy SanitizedPolicy)

amp_sanitized_copy(SanitizedImport AmpImport)
foreach(format Onnx TensorFlow Torch)
  amp_mlir_library(Fuzz${format} Fuzz${format}.cpp LINK FuzzModels Amp${format})
  # The writers are not fuzzed.
  amp_sanitized_copy(Sanitized${format} Amp${format} EXCEPT "/Patch[^/]*$")
  string(TOLOWER ${format} name)
  amp_fuzzer(${name} Fuzz${format} Sanitized${format} SanitizedImport)
endforeach()
