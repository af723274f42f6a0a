target_sources(AmpDriver PRIVATE Engine.cpp PiecePlan.cpp Schedule.cpp Session.cpp Staging.cpp Unround.cpp)
