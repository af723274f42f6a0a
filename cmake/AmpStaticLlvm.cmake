# MLIR's archives ask for libLLVM.so, which holds every target (183 MB). Linking only the
# static components that we use keeps the GPU kit small, and lets libamp.so hide them.
foreach(library IN LISTS MLIR_ALL_LIBS)
  get_target_property(links ${library} INTERFACE_LINK_LIBRARIES)
  if(links)
    list(TRANSFORM links REPLACE "^LLVM$" "LLVMSupport")
    set_target_properties(${library} PROPERTIES INTERFACE_LINK_LIBRARIES "${links}")
  endif()
endforeach()
