# Compiles SOURCE to PTX with CLANG and LIBDEVICE, and writes OUTPUT, which defines it as the
# string SYMBOL. As with generated kernels, the LLVM IR follows in "//ir " comments, so that
# the tests can run the same code without a GPU.

# The driver compiles PTX for the oldest supported chip for every later one.
set(compile ${CLANG} --no-default-config -x c++ -std=c++20 -O2 -fno-exceptions -nogpulib
  --target=nvptx64-nvidia-cuda -march=sm_75 --cuda-feature=+ptx78 -S ${SOURCE} -o -)
execute_process(COMMAND ${compile} -Xclang -mlink-builtin-bitcode -Xclang ${LIBDEVICE}
  OUTPUT_VARIABLE ptx COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${compile} -emit-llvm OUTPUT_VARIABLE ir COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE "\n" "\n//ir " ir "\n${ir}")

file(WRITE ${OUTPUT} "namespace amp::rt::cuda {
extern const char *const ${SYMBOL} = R\"ptx(${ptx}${ir}\n)ptx\";
}
")
