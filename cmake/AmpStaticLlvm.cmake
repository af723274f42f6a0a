# MLIR's archives ask for libLLVM.so, which holds every target (183 MB). Linking only the
# static components that we use keeps the wheel small, and lets libamp.so hide them.
get_property(_amp_libraries GLOBAL PROPERTY MLIR_ALL_LIBS)
foreach(_amp_library IN LISTS _amp_libraries)
  get_target_property(_amp_links ${_amp_library} INTERFACE_LINK_LIBRARIES)
  if(_amp_links)
    list(TRANSFORM _amp_links REPLACE "^LLVM$" "LLVMSupport")
    set_target_properties(${_amp_library} PROPERTIES INTERFACE_LINK_LIBRARIES "${_amp_links}")
  endif()
endforeach()
