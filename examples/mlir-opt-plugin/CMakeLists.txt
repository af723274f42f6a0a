cmake_minimum_required(VERSION 3.28)
# MLIR's package needs both languages, though nothing is compiled here.
project(mlir-opt-plugin LANGUAGES C CXX)

find_package(amp-opt REQUIRED COMPONENTS passes)
find_program(MLIR_OPT mlir-opt HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
set(DTYPE f16 CACHE STRING "f16 or bf16")

# Converts a tosa model and lowers it to linalg, in one run of the stock mlir-opt.
set(lowering "func.func(tosa-to-linalg-named,tosa-to-linalg,tosa-to-arith)")
add_custom_command(OUTPUT lowered.mlir
  COMMAND ${MLIR_OPT} ${CMAKE_CURRENT_SOURCE_DIR}/model.mlir -o lowered.mlir
          --load-pass-plugin=$<TARGET_FILE:amp::Plugin>
          "--pass-pipeline=builtin.module(auto-mixed-precision{dtype=${DTYPE}},${lowering})"
  DEPENDS model.mlir amp::Plugin
  VERBATIM)
add_custom_target(lower ALL DEPENDS lowered.mlir)
