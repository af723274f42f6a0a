target_sources(AmpDriver PRIVATE
  Chooser.cpp
  JsonTree.cpp
  LowIo.cpp
  Reader.cpp
  Resolution.cpp
  Writer.cpp)
