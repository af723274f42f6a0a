target_sources(AmpOnnx PRIVATE Registry.cpp)
