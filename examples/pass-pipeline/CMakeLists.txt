cmake_minimum_required(VERSION 3.28)
# MLIR's package needs C as well.
project(pass-pipeline LANGUAGES C CXX)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_package(amp-opt REQUIRED COMPONENTS passes)

add_executable(npu-opt Main.cpp)
target_link_libraries(npu-opt PRIVATE amp::Passes MLIRParser)
