target_sources(AmpOnnx PRIVATE Inline.cpp)
