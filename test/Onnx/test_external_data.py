"""Weights in files beside the model."""

import os
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from evaluator import Evaluator
from harness import build, check_values, make_feeds, noise, tool
from onnx import TensorProto, helper, numpy_helper
from scratch import in_a_folder_of_its_own  # noqa: F401

WIDE = "g (float[8,96] x) => (float[8,96] y) "
TWO = WIDE + "{ a = MatMul(x, A)  y = MatMul(a, B) }"


def two_layers():
    return build(TWO, A=noise(96, 96), B=noise(96, 96, seed=1))


def save(model, path="in.onnx", **options):
    """Save a copy, since ONNX takes the bytes out of what it saves."""
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    options = {"location": "in.bin"} | options
    onnx.save(copy, path, save_as_external_data=True, **options)


def convert(*flags, source="in.onnx"):
    tool("amp-opt", source, "-o", "out.onnx", *flags)
    onnx.checker.check_model("out.onnx", full_check=True)
    return onnx.load("out.onnx")


def refuse(source="in.onnx"):
    before = set(os.listdir())
    said = tool("amp-opt", source, "-o", "out.onnx", status=1).stderr
    assert set(os.listdir()) == before
    return said


def weights(model):
    return {t.name: numpy_helper.to_array(t) for t in model.graph.initializer}


def places(path):
    model = onnx.load(path, load_external_data=False)
    return {
        tensor.name: {entry.key: entry.value for entry in tensor.external_data}
        for tensor in model.graph.initializer
    }


def edit_places(change):
    model = onnx.load("in.onnx", load_external_data=False)
    for tensor in model.graph.initializer:
        entries = change(tensor.name, places("in.onnx")[tensor.name])
        del tensor.external_data[:]
        for key, value in entries.items():
            tensor.external_data.add(key=key, value=value)
    Path("in.onnx").write_bytes(model.SerializeToString())


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_a_weight_of_many_pieces_is_rounded_as_numpy_does(dtype, external):
    # It is over the buffer of 16 MB once narrowed, and ends in part of a vector.
    weight = noise(2999, 3001)
    weight[-1, -3:] = [1 + 2**-11, 1 + 2**-8, -0.0]
    model = build(
        "g (float[1,2999] x) => (float[1,3001] y) { y = MatMul(x, K) }", K=weight
    )
    (save if external else onnx.save)(model, "in.onnx")
    low = {"f16": np.float16, "bf16": ml_dtypes.bfloat16}[dtype]
    got = weights(convert("--dtype", dtype))["K"]
    assert got.tobytes() == weight.astype(low).tobytes()


@pytest.mark.parametrize("where", [0, 65535, 65536, 500_000, -1])
def test_one_element_that_overflows_is_found_anywhere(where):
    weight = noise(1001, 1001)
    weight.flat[where] = -7e4
    save(
        build("g (float[1,1001] x) => (float[1,1001] y) { y = MatMul(x, K) }", K=weight)
    )
    assert weights(convert())["K"].tobytes() == weight.tobytes()


def test_more_files_than_may_be_open_become_one():
    steps = " ".join(f"v{i + 1} = MatMul(v{i}, K{i})" for i in range(80))
    eye = np.eye(96, dtype=np.float32)
    model = build(
        WIDE + f"{{ v0 = Relu(x) {steps} y = Relu(v80) }}",
        **{f"K{i}": np.roll(eye, i, 0) for i in range(80)},
    )
    save(model, all_tensors_to_one_file=False)
    tool("sh", "-c", "ulimit -n 32 && amp-opt in.onnx -o out.onnx")
    assert {place["location"] for place in places("out.onnx").values()} == {
        "out.onnx.data"
    }
    for name, got in weights(onnx.load("out.onnx")).items():
        assert got.dtype == np.float16 and (got == weights(model)[name]).all()


@pytest.mark.parametrize("external", [False, True])
def test_a_weight_that_is_needed_in_both_types_is_right_in_both(external):
    model = build(TWO.replace("B", "A"), A=noise(96, 96))
    (save if external else onnx.save)(model, "in.onnx")
    got = weights(convert("--deny", "y"))
    want = weights(model)["A"]
    assert {each.tobytes() for each in got.values()} == {
        want.tobytes(),
        want.astype(np.float16).tobytes(),
    }


def test_each_tensor_stays_inside_or_outside():
    model = build(
        WIDE + "{ a = MatMul(x, A)  b = MatMul(a, B)  y = MatMul(b, C) }",
        A=noise(96, 200),
        B=noise(200, 10),
        C=noise(10, 96),
    )
    model.graph.initializer.append(
        helper.make_tensor(
            "Q", TensorProto.INT4, [80001], bytes(range(221)) * 181, True
        )
    )
    save(model, size_threshold=20_000)
    result = convert()
    assert {name for name, place in places("out.onnx").items() if place} == {"A", "Q"}
    assert result.graph.initializer[3].raw_data == model.graph.initializer[3].raw_data


def test_tensors_in_attributes_and_subgraphs_are_carried_over():
    model = build(
        """g (float[8,96] x, bool c) => (float[8,96] y) {
        k = Constant<value_float = 0.0>()
        y = If(c) <then_branch = t () => (float[8,96] p) { p = MatMul(x, A) },
                   else_branch = e () => (float[8,96] q) { q = MatMul(x, k) }> }"""
    )
    constant, branch = model.graph.node
    value = numpy_helper.from_array(noise(96, 96), "k")
    constant.attribute[0].CopyFrom(helper.make_attribute("value", value))
    inner = numpy_helper.from_array(noise(96, 96, seed=1), "A")
    branch.attribute[0].g.initializer.append(inner)
    save(model, convert_attribute=True)
    result = convert()
    assert Path("out.onnx.data").stat().st_size == 2 * 96 * 96 * 2
    for taken in (True, False):
        feeds = make_feeds(model) | {"c": np.array(taken)}
        assert not check_values(result, Evaluator(model).run(feeds), feeds)


@pytest.mark.parametrize(("flags", "kind"), [(["--deny=MatMul"], "f4"), ([], "f2")])
def test_tied_weights_go_on_sharing_their_bytes(flags, kind):
    save(two_layers())
    edit_places(lambda name, _: places("in.onnx")["A"])
    got = weights(convert(*flags))
    assert Path("out.onnx.data").stat().st_size == got["A"].nbytes
    assert (got["B"] == noise(96, 96).astype(kind)).all()


def test_the_length_may_be_left_out():
    save(two_layers())
    edit_places(lambda _, place: {k: v for k, v in place.items() if k != "length"})
    assert (weights(convert())["A"] == noise(96, 96).astype(np.float16)).all()


def test_offsets_over_4_gb_are_read():
    save(two_layers())
    data, far = Path("in.bin").read_bytes(), 5 << 30
    with open("in.bin", "wb") as file:  # The gap takes no room.
        file.seek(far)
        file.write(data)
    edit_places(lambda _, place: place | {"offset": str(far + int(place["offset"]))})
    assert (weights(convert())["B"] == noise(96, 96, seed=1).astype(np.float16)).all()


@pytest.mark.parametrize("linked", [["in.onnx", "in.bin"], ["in.bin"]])
def test_the_links_of_a_hugging_face_cache_are_followed(linked):
    snapshot, blobs = Path("repo/snapshots/abc/onnx"), Path("repo/blobs")
    snapshot.mkdir(parents=True)
    blobs.mkdir()
    save(two_layers(), snapshot / "in.onnx")
    for number, name in enumerate(linked):
        (snapshot / name).rename(blobs / str(number))
        (snapshot / name).symlink_to(f"../../../blobs/{number}")
    got = weights(convert(source=snapshot / "in.onnx"))
    assert (got["A"] == noise(96, 96).astype(np.float16)).all()


def test_a_link_out_of_the_folder_is_refused():
    Path("model").mkdir()
    save(two_layers(), "model/in.onnx")
    Path("model/in.bin").rename("private")
    Path("model/in.bin").symlink_to("../private")
    assert "'A' is stored in 'model/in.bin', a link that leads out" in refuse(
        "model/in.onnx"
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"location": "a/../../in.bin"}, "not inside the model's folder"),
        ({"location": "absent"}, "No such file"),
        ({"location": "."}, "directory"),
        ({"location": "pointer"}, "Git LFS pointer"),
        ({"location": "page"}, "it is HTML"),
        ({"offset": "73728"}, "beyond the end of 'in.bin', which has 73728 bytes"),
        ({"offset": str(2**64 - 1)}, "beyond the end"),
        ({"offset": "-1"}, "has the offset '-1'"),
        ({"length": "100"}, "holds 100 bytes"),
    ],
)
def test_a_wrong_reference_is_named(change, cause):
    save(two_layers())
    Path("pointer").write_text("version https://git-lfs.github.com/spec/v1\n")
    Path("page").write_text("<!DOCTYPE html><title>Not found</title>")
    edit_places(lambda name, place: place | change if name == "B" else place)
    said = refuse()
    assert "the tensor 'B'" in said and cause in said


def test_streaming_gives_what_holding_the_weights_does():
    save(two_layers())
    assert convert() == convert("--verify", "random")
    tool("amp-opt", "in.onnx", "-o", "out.mlir")
    tool("amp-opt", "out.mlir", "--check-only")
