"""amp-opt meets its targets on pretrained models, as `./dev bench accuracy` judges."""

import onnx
import pytest
from evaluator import Evaluator
from harness import convert_and_check

from bench.accuracy import suite, tables
from bench.accuracy.converters import CONVERTERS, get_conversion
from bench.accuracy.faithful import FaithfulSession
from bench.arrays import load_arrays, measure_error
from bench.models.catalog import MODELS, get_export


def convert(name, converter=None):
    model = MODELS[name]
    converter = CONVERTERS[converter or suite.get_recommended(model)]
    export = get_export(model)
    conversion = get_conversion(converter, export)
    return suite.judge(model, converter, export, conversion), conversion.file


@pytest.mark.parametrize("name", MODELS)
def test_flops_go_low_and_results_hold(name):
    row, file = convert(name)
    assert not row.failure
    onnx.checker.check_model(file, full_check=True)
    misses = suite.list_misses(row)
    # A known miss (docs/results.md). Rounding alone does not explain one of 5e-2.
    if name == "detr" and suite.MAX_ERROR < row.score.error < 5e-2 and len(misses) == 1:
        pytest.xfail(f"without data, DETR misses its target: {misses[0]}")
    assert not misses


def test_resnet50_goes_low_in_bf16():
    row, file = convert("resnet50", "bf16")
    assert not suite.list_misses(row)
    assert row.score.error < 8 * suite.MAX_ERROR  # bf16 has three bits fewer.
    onnx.checker.check_model(file, full_check=True)


def test_safety_is_not_bought_with_casts():
    rows = [convert(name)[0] for name in MODELS]
    assert not [row.failure for row in rows if row.failure]
    assert tables.average_bytes(rows) <= suite.MAX_BYTES_RATIO


@pytest.mark.parametrize("name", MODELS)
def test_the_search_takes_few_runs(name):
    assert not suite.list_misses(convert(name, "search")[0])


@pytest.mark.parametrize("name", ["resnet50", "minilm"])
def test_a_whole_model_is_tidy_and_both_judges_agree(name, tmp_path):
    export = get_export(MODELS[name])
    result, _ = convert_and_check(tmp_path, onnx.load(export.file))
    feeds = load_arrays(export.samples[0])
    slow = Evaluator(result).run(feeds)
    fast = FaithfulSession(result).run(feeds).outputs
    assert measure_error(fast, slow) == 0
