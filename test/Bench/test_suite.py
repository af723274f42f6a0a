"""The benchmark's cache, and its verdicts."""

import math
from dataclasses import replace

import pytest

from bench import cache
from bench.accuracy.converters import CONVERTERS
from bench.accuracy.score import Score
from bench.accuracy.suite import Row, list_misses
from bench.accuracy.tables import format_figures
from bench.models.catalog import MODELS

GOOD = Score(error=1e-3, low_share=0.995, casts=2, tensor_bytes=50, refusal=None)


def make_row(model="bert", converter="amp-opt", runs=None, **changes):
    score = replace(GOOD, **changes)
    return Row(MODELS[model], CONVERTERS[converter], None, score, 0.5, runs)


@pytest.mark.parametrize(
    ("row", "miss"),
    [
        (make_row(), None),
        (make_row(error=0.011), "error"),
        (make_row(error=math.inf), "error"),
        (make_row(low_share=0.98), "FLOPs"),
        (make_row(refusal="no kernel"), "no kernel"),
        (make_row("detr", low_share=0.98), None),
        (make_row("t5-encoder", error=math.inf), None),
        (make_row("t5-encoder", "calibrate", low_share=0.74), "FLOPs"),
        (make_row("resnet50", "bf16", low_share=0.5), "FLOPs"),
        (make_row(converter="search", runs=20), None),
        (make_row(converter="search", runs=21), "21 runs"),
        (make_row(converter="search"), "None runs"),
        (make_row(converter="autocast", error=math.inf), None),
        (Row(MODELS["bert"], CONVERTERS["amp-opt"], "no model; why"), "why"),
    ],
)
def test_targets(row, miss):
    assert [miss in found for found in list_misses(row)] == ([True] if miss else [])


def test_a_share_is_not_rounded_up_to_its_target():
    assert format_figures(make_row(low_share=0.9899))[1] == "98.9%"


def test_the_cache_keeps_only_finished_work_for_the_same_key(tmp_path):
    folder, filled = tmp_path / "item", []

    def fail(folder):
        (folder / "half").touch()
        raise cache.BenchError

    with pytest.raises(cache.BenchError):
        cache.provide(folder, "a", fail)
    for key in "aab":
        cache.provide(folder, key, filled.append)
    assert len(filled) == 2
    assert not (folder / "half").exists()
