# LLVM's own TableGen rules write depfiles that break on a path with spaces.
set(definitions Base.td ContractionOps.td DataOps.td Interfaces.td Ops.td PointwiseOps.td
  ReductionOps.td StructureOps.td)
list(TRANSFORM definitions PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/Dialect/)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/Dialect)
list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)

macro(amp_tablegen source output)
  add_custom_command(OUTPUT Dialect/${output}
    COMMAND mlir-tblgen ${ARGN} -I${PROJECT_SOURCE_DIR}/include ${includes}
            ${CMAKE_CURRENT_SOURCE_DIR}/Dialect/${source} --write-if-changed -o Dialect/${output}
    DEPENDS ${definitions}
    VERBATIM)
  list(APPEND generated Dialect/${output})
endmacro()

amp_tablegen(Interfaces.td Interfaces.h.inc -gen-op-interface-decls)
amp_tablegen(Interfaces.td Interfaces.cpp.inc -gen-op-interface-defs)
amp_tablegen(Ops.td Dialect.h.inc -gen-dialect-decls -dialect=amp)
amp_tablegen(Ops.td Dialect.cpp.inc -gen-dialect-defs -dialect=amp)
amp_tablegen(Ops.td Types.h.inc -gen-typedef-decls -typedefs-dialect=amp)
amp_tablegen(Ops.td Types.cpp.inc -gen-typedef-defs -typedefs-dialect=amp)
amp_tablegen(Ops.td Attributes.h.inc -gen-attrdef-decls -attrdefs-dialect=amp)
amp_tablegen(Ops.td Attributes.cpp.inc -gen-attrdef-defs -attrdefs-dialect=amp)
amp_tablegen(Ops.td Ops.h.inc -gen-op-decls)
amp_tablegen(Ops.td Ops.cpp.inc -gen-op-defs)

add_custom_target(amp-headers DEPENDS ${generated})
