target_sources(AmpDriver PRIVATE
  Blame.cpp
  Judge.cpp
  Measure.cpp
  Numbers.cpp
  Profile.cpp
  Progress.cpp
  Ranges.cpp
  SampleSet.cpp
  Search.cpp
  Selections.cpp
  Verify.cpp
  Widening.cpp
  Workbench.cpp)
# Its loops read every tensor of every run.
set_source_files_properties(Numbers.cpp TARGET_DIRECTORY AmpDriver PROPERTIES
  COMPILE_OPTIONS $<$<CONFIG:>:-O2> SKIP_PRECOMPILE_HEADERS ON)
