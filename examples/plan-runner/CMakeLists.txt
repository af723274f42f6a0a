cmake_minimum_required(VERSION 3.28)
project(plan-runner LANGUAGES CXX)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_package(amp-opt REQUIRED COMPONENTS runtime)
add_executable(plan-runner Main.cpp)
target_link_libraries(plan-runner PRIVATE amp::Runtime)
