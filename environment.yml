# The toolchain that ./dev creates. MLIR 22 does not solve together with these.
name: amp-opt
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - mlir=21.1.8
  - llvmdev=21.1.8
  - clangxx=21.1.8
  - clang-tools=21.1.8
  - lld=21.1.8
  # The oldest glibc that a build runs on.
  - sysroot_linux-64=2.34
  # For the wheel: its notices take the GPL and a BSD licence from the last two.
  - patchelf=0.19
  - readline
  - libedit
  - lit
  - libonnx=1.22
  - libprotobuf
  - onednn=3.13
  - nlohmann_json
  - gtest
  - gmock
  - cmake
  - ninja
  - ccache
  - zlib
  - zstd
  - libzip
  - libboost-headers
  - cuda-version=13.0
  - cuda-cudart-dev
  - cuda-driver-dev
  - libcublas-dev
  - libcudnn-dev
  - cuda-nvrtc
  - cuda-nvcc-tools
  - cuda-nvvm-tools
