target_sources(AmpDriver PRIVATE
  Engine.cpp
  PiecePlan.cpp
  PlacedRun.cpp
  Schedule.cpp
  Session.cpp
  Stager.cpp
  Unround.cpp)
