"""How fast plans are: counts for CUDA, and timings on the CPU."""
