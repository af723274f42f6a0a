"""Gives each test a clean slate, and the suite a cache of Inductor's of its own."""

import logging
import os

import pytest
import torch
from amp_opt.torch import _summary
from garbage import seldom_collected  # noqa: F401
from torch._inductor import config

# pytest listens to each logger that does not propagate, and if this one has a listener
# PyTorch prints every graph for it.
logging.getLogger("torch.__trace").propagate = True


@pytest.fixture(scope="session", autouse=True)
def cold_cache(tmp_path_factory):
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(tmp_path_factory.mktemp("inductor"))
    # Or Inductor tries each of the processor's instruction sets in a new process.
    with config.patch({"cpp.vec_isa_ok": True}):
        yield


@pytest.fixture(autouse=True)
def clean_slate(monkeypatch):
    monkeypatch.setattr(_summary, "_history", _summary._History())
    torch.compiler.reset()
    torch._dynamo.utils.counters.clear()
    torch.manual_seed(0)


@pytest.fixture
def said(caplog):
    """Returns the lines that amp_opt has logged, of those that hold `text`."""
    return lambda text="": [
        record.getMessage()
        for record in caplog.records
        if record.name == "amp_opt" and text in record.getMessage()
    ]


@pytest.fixture(params=["eager", "inductor"])
def backend(request):
    return request.param
