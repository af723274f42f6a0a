amp_library(AmpRuntime
  Convert.cpp
  Tensor.cpp
  Plan/Verify.cpp
  Plan/VerifySteps.cpp
  Plan/Views.cpp
)
target_include_directories(AmpRuntime PRIVATE .)
