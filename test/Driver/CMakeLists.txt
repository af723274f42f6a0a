amp_unit_test(InterpreterTest InterpreterTest.cpp LINK AmpDriver)
target_include_directories(InterpreterTest PRIVATE ${PROJECT_SOURCE_DIR}/lib/Driver)
# MLIR also names libLLVM.so, whose globals would be destroyed twice beside the static ones.
target_link_options(InterpreterTest PRIVATE -Wl,--as-needed)
