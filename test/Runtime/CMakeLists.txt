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
