target_sources(AmpOnnx PRIVATE Calls.cpp Expansion.cpp Fold.cpp Inline.cpp Outline.cpp)
