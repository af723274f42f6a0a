target_sources(AmpDriver PRIVATE Engine.cpp PiecePlan.cpp PlacedRun.cpp Schedule.cpp Session.cpp Staging.cpp Unround.cpp)
