target_sources(AmpDriver PRIVATE Outcome.cpp Report.cpp)
