"""How well each converter keeps a model's results, and at what cost."""
