target_sources(AmpDriver PRIVATE Measure.cpp)
