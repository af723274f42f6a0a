target_sources(AmpOnnx PRIVATE Calls.cpp Expansion.cpp Fold.cpp Inline.cpp Names.cpp Outline.cpp)
