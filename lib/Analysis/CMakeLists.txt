# The lists ship inside the library.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS lists.json)
file(READ lists.json lists)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/include/amp/Analysis/Lists.inc
  CONTENT "R\"json(${lists})json\"")

amp_mlir_library(AmpAnalysis
  Costs.cpp
  Dim.cpp
  LayerNormPattern.cpp
  Painting.cpp
  NameMatching.cpp
  Policy.cpp
  ShapeArithmetic.cpp
  ShapeRule.cpp
  ShapeRulesCompute.cpp
  ShapeRulesData.cpp
  Shapes.cpp
  Summary.cpp
  TypeGraph.cpp
  LINK AmpDialect)
