"""Harmless inputs, each one mutation away from a planted bug."""


def list_seeds():
    return [{"index": 1}, {"size": 1}]
