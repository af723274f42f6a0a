include_directories(${MLIR_INCLUDE_DIRS})
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/Dialect)

set(LLVM_TARGET_DEFINITIONS Dialect/Interfaces.td)
mlir_tablegen(Dialect/Interfaces.h.inc -gen-op-interface-decls)
mlir_tablegen(Dialect/Interfaces.cpp.inc -gen-op-interface-defs)

set(LLVM_TARGET_DEFINITIONS Dialect/Ops.td)
mlir_tablegen(Dialect/Dialect.h.inc -gen-dialect-decls -dialect=amp)
mlir_tablegen(Dialect/Dialect.cpp.inc -gen-dialect-defs -dialect=amp)
mlir_tablegen(Dialect/Types.h.inc -gen-typedef-decls -typedefs-dialect=amp)
mlir_tablegen(Dialect/Types.cpp.inc -gen-typedef-defs -typedefs-dialect=amp)
mlir_tablegen(Dialect/Attributes.h.inc -gen-attrdef-decls -attrdefs-dialect=amp)
mlir_tablegen(Dialect/Attributes.cpp.inc -gen-attrdef-defs -attrdefs-dialect=amp)
mlir_tablegen(Dialect/Ops.h.inc -gen-op-decls)
mlir_tablegen(Dialect/Ops.cpp.inc -gen-op-defs)

add_custom_target(amp-headers DEPENDS ${TABLEGEN_OUTPUT})
