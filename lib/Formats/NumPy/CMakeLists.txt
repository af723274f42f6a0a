find_package(libzip REQUIRED CONFIG)

amp_library(AmpNumPy
  Npy.cpp
  NpyHeader.cpp
  Npz.cpp
  LINK AmpRuntime
)
target_link_libraries(AmpNumPy PRIVATE libzip::zip)
