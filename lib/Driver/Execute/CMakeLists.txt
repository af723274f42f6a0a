target_sources(AmpDriver PRIVATE
  Arithmetic.cpp
  Array.cpp
  Call.cpp
  Detection.cpp
  Evaluator.cpp
  Frame.cpp
  Interpreter.cpp
  Kernels.cpp
  Movement.cpp
  Planning.cpp
  Random.cpp
  Routines.cpp
  Sequences.cpp
  TensorLists.cpp
  Windows.cpp)
