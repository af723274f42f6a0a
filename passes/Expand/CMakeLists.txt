target_sources(AmpPasses PRIVATE
  DeformConv.cpp
  Einsum.cpp
  Expand.cpp
  Expander.cpp
  Images.cpp
  Indexing.cpp
  Numeric.cpp
  Pools.cpp
  Recurrent.cpp
  Resize.cpp
  Signals.cpp)
