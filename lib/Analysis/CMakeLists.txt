# The lists ship inside the library.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS lists.json)
file(READ lists.json lists)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/include/amp/Analysis/Lists.inc
  CONTENT "R\"json(${lists})json\"")

amp_mlir_library(AmpAnalysis
  Costs.cpp
  Hazards/Digits.cpp
  Hazards/Epsilon.cpp
  Hazards/Hazards.cpp
  Hazards/Lengths.cpp
  Hazards/Overflow.cpp
  Hazards/Sums.cpp
  Hazards/Updates.cpp
  Interval.cpp
  MinCut.cpp
  Painting/Canvas.cpp
  Painting/Cut.cpp
  Painting/Following.cpp
  Painting/Guards.cpp
  Painting/LayerNormPattern.cpp
  Painting/LayerNorms.cpp
  Painting/Lists.cpp
  Painting/Painting.cpp
  Painting/Quantized.cpp
  Painting/Regions.cpp
  Painting/Roofline.cpp
  Painting/Traffic.cpp
  Painting/Training.cpp
  NameMatching.cpp
  Policy.cpp
  Ranges/ConstantRanges.cpp
  Ranges/PointwiseRanges.cpp
  Ranges/Ranges.cpp
  Ranges/Relations.cpp
  Ranges/SumRanges.cpp
  Ranges/Transfer.cpp
  Roles.cpp
  ShapeCheck/Candidates.cpp
  ShapeCheck/Check.cpp
  ShapeCheck/Errors.cpp
  ShapeCheck/Fixes.cpp
  ShapeCheck/Requirements.cpp
  ShapeCheck/SizeSets.cpp
  ShapeCheck/Solver.cpp
  ShapeCheck/Story.cpp
  Shapes/Arithmetic.cpp
  Shapes/ComputeRules.cpp
  Shapes/ContribRules.cpp
  Shapes/ControlFlow.cpp
  Shapes/DataRules.cpp
  Shapes/Dim.cpp
  Shapes/Foreign.cpp
  Shapes/OnnxRules.cpp
  Shapes/ReshapeRules.cpp
  Shapes/Rule.cpp
  Shapes/SelectionRules.cpp
  Shapes/Shapes.cpp
  Shapes/StrictRules.cpp
  Shapes/Symbols.cpp
  Shapes/TorchRules.cpp
  Summary.cpp
  TypeGraph.cpp
  LINK AmpDialect MLIRAnalysis)
target_include_directories(AmpAnalysis PRIVATE .)
