"""Sound inputs for each fuzzer to start from. No framework is needed to make them."""
