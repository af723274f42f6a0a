"""Models that need more than one static plan, or ops that the others lack."""
