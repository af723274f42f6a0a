cmake_minimum_required(VERSION 3.20)
project(classify LANGUAGES C)

find_package(amp-opt REQUIRED)

add_executable(classify classify.c)
set_target_properties(classify PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_link_libraries(classify PRIVATE amp::amp)
