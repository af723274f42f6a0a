# amp::gomp: the OpenMP runtime that oneDNN links, which generated kernels share with it.
if(NOT TARGET amp::gomp)
  find_library(AMP_GOMP gomp REQUIRED)
  add_library(amp::gomp UNKNOWN IMPORTED)
  set_target_properties(amp::gomp PROPERTIES IMPORTED_LOCATION ${AMP_GOMP})
endif()
