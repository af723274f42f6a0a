# What `cmake --install` gives: the tools, the libraries, and a package for find_package.

include(CMakePackageConfigHelpers)
set(_amp_package lib/cmake/amp-opt)

# amp_export(PART TARGETS...): installs targets as one component of the package. AmpPasses
# becomes amp::Passes.
function(amp_export part)
  foreach(target IN LISTS ARGN)
    string(REGEX REPLACE "^Amp" "" name ${target})
    set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
    get_target_property(type ${target} TYPE)
    if(type STREQUAL STATIC_LIBRARY)
      target_compile_features(${target} INTERFACE $<INSTALL_INTERFACE:cxx_std_20>)
    endif()
  endforeach()
  install(TARGETS ${ARGN} EXPORT amp-${part}
    RUNTIME DESTINATION bin LIBRARY DESTINATION lib ARCHIVE DESTINATION lib
    INCLUDES DESTINATION include)
  install(EXPORT amp-${part} NAMESPACE amp:: DESTINATION ${_amp_package})
endfunction()

set_target_properties(amp-opt amp-run PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
set_target_properties(amp PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

# The toolchain's linker, behind another compiler, would check libamp.so's own libraries against
# an older libstdc++ than they load.
target_link_options(amp INTERFACE $<INSTALL_INTERFACE:LINKER:--allow-shlib-undefined>)

amp_export(tools amp amp-opt amp-run)
amp_export(runtime AmpRuntime)
amp_export(passes AmpDialect AmpAnalysis AmpUpstream AmpPasses AmpPlugin)
amp_export(driver AmpEdits AmpImport AmpNumPy AmpOnnx AmpTensorFlowSchema AmpTensorFlow AmpTorch
  AmpCodegen AmpDriver)

install(DIRECTORY include/amp include/amp-c DESTINATION include
  FILES_MATCHING PATTERN *.h PATTERN *.td)
install(DIRECTORY ${PROJECT_BINARY_DIR}/include/amp/Dialect DESTINATION include/amp
  FILES_MATCHING PATTERN *.h.inc)

# Every release keeps the programs of earlier ones working.
write_basic_package_version_file(amp-opt-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/amp-opt-config.cmake cmake/AmpOpenMp.cmake cmake/AmpStaticLlvm.cmake
  ${PROJECT_BINARY_DIR}/amp-opt-config-version.cmake DESTINATION ${_amp_package})
