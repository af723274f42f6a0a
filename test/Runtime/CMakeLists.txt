# The real cuDNN with no GPU.
find_library(AMP_REAL_CUDNN cudnn REQUIRED)
cmake_path(GET AMP_REAL_CUDNN PARENT_PATH real_cudnn_folder)

add_library(AmpPlanningDriver SHARED CudnnCheck/PlanningDriver.cpp)
set_target_properties(AmpPlanningDriver PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/planning-driver)

add_executable(amp-cudnn-check CudnnCheck/CudnnCheck.cpp)
add_dependencies(amp-cudnn-check AmpPlanningDriver)
target_include_directories(amp-cudnn-check PRIVATE ${PROJECT_SOURCE_DIR}/runtime)
target_link_libraries(amp-cudnn-check PRIVATE AmpRuntime AmpCudaHeaders)
target_compile_definitions(amp-cudnn-check PRIVATE
  AMP_PLANNING_DRIVER="$<TARGET_FILE:AmpPlanningDriver>"
  AMP_REAL_CUDNN_FOLDER="${real_cudnn_folder}")

add_library(AmpRuntimeTestSupport STATIC
  Support/Cases.cpp
  Support/PlanBuilder.cpp
  Support/Reference.cpp
  Support/Testing.cpp
)
amp_embed_ptx(AmpRuntimeTestSupport Support/TestKernels.cu kTestPtx)
target_include_directories(AmpRuntimeTestSupport PUBLIC . ${PROJECT_SOURCE_DIR}/runtime)
target_link_libraries(AmpRuntimeTestSupport PUBLIC AmpRuntime GTest::gmock)

find_package(libzip REQUIRED CONFIG)
amp_unit_test(RuntimeDataTests
  DiskCacheTest.cpp NumPyTest.cpp PlanFilesTest.cpp TensorTest.cpp VerifyTest.cpp
  LINK AmpNumPy AmpRuntimeTestSupport libzip::zip nlohmann_json::nlohmann_json)

amp_unit_test(RuntimeBackendTests BackendTest.cpp CpuTest.cpp CudaPlacementTest.cpp
  CudaRunTest.cpp CudaSetupTest.cpp CudaTuningTest.cpp
  LINK AmpRuntimeTestSupport AmpCudaHeaders ${CMAKE_DL_LIBS})
add_dependencies(RuntimeBackendTests AmpCudaDouble)
target_compile_definitions(RuntimeBackendTests PRIVATE
  AMP_CUDA_DOUBLE="${PROJECT_BINARY_DIR}/test/cuda-double")

find_program(AMP_PTXAS ptxas REQUIRED)
amp_unit_test(RuntimeToolkitTests ToolkitTest.cpp LINK AmpRuntimeTestSupport AmpCudaHeaders)
add_dependencies(RuntimeToolkitTests amp-cudnn-check)
target_compile_definitions(RuntimeToolkitTests PRIVATE
  AMP_CUDNN_CHECK="$<TARGET_FILE:amp-cudnn-check>"
  AMP_DEVICES="${CMAKE_CURRENT_SOURCE_DIR}/devices"
  AMP_PTXAS="${AMP_PTXAS}")
