target_sources(AmpDriver PRIVATE
  Chooser.cpp
  JsonTree.cpp
  LowIo.cpp
  Presets.cpp
  Reader.cpp
  Resolution.cpp
  Writer.cpp)
