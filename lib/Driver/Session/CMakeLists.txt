target_sources(AmpDriver PRIVATE Engine.cpp Session.cpp)
