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

amp_export(tools amp amp-opt amp-run)
amp_export(runtime AmpRuntime)
amp_export(passes AmpDialect AmpAnalysis AmpUpstream AmpPasses AmpPlugin)
amp_export(driver AmpEdits AmpImport AmpNumPy AmpOnnx AmpTensorFlowSchema AmpTensorFlow AmpTorch
  AmpCodegen AmpDriver)

# With the toolchain, the tools and libamp.so are then replaced by the wheel's copies, whose
# libraries cannot clash with a host's.
get_filename_component(_amp_toolchain ${LLVM_TOOLS_BINARY_DIR} DIRECTORY)
if(EXISTS ${_amp_toolchain}/conda-meta AND EXISTS ${_amp_toolchain}/bin/patchelf)
  install(CODE "
    set(root \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}\")
    execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND \"${CMAKE_COMMAND}\" -E env
      \"AMP_TOOLCHAIN=${_amp_toolchain}\" \"AMP_BUILD_DIR=${PROJECT_BINARY_DIR}\"
      --modify \"PATH=path_list_prepend:${_amp_toolchain}/bin\"
      \"${_amp_toolchain}/bin/python\" \"${PROJECT_SOURCE_DIR}/tools/wheel/stage.py\"
      \"\${root}\" \"\${root}/share/licenses/amp-opt\")")
endif()

install(DIRECTORY include/amp include/amp-c DESTINATION include
  FILES_MATCHING PATTERN *.h PATTERN *.td)
install(DIRECTORY ${PROJECT_BINARY_DIR}/include/amp/Dialect DESTINATION include/amp
  FILES_MATCHING PATTERN *.h.inc)

# Every release keeps the programs of earlier ones working.
write_basic_package_version_file(amp-opt-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/amp-opt-config.cmake cmake/AmpOpenMp.cmake cmake/AmpStaticLlvm.cmake
  ${PROJECT_BINARY_DIR}/amp-opt-config-version.cmake DESTINATION ${_amp_package})
