"""The parts of the GPU kit, and what they share."""
