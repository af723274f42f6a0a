"""Spares the suites that trace graphs most of Python's garbage collection."""

import gc

import pytest


@pytest.fixture(scope="session", autouse=True)
def seldom_collected():
    """A framework's modules never become garbage, and a trace makes many objects."""
    gc.freeze()
    gc.set_threshold(50_000)
    yield
    gc.unfreeze()
