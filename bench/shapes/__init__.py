"""Whether a shape check catches one broken number in a real network, and names it."""
