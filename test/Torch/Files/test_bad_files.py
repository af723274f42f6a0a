"""A file that is wrong gets an error that says how, and nothing is written."""

import json
import pickle
import random
import subprocess
from pathlib import Path

import pytest
import torch
from archives import PROGRAM, Net, export, noise, read_entries, write_entries
from harness import tool

INDEX = "data/weights/model_weights_config.json"


def program(net, x):
    y = net.a(x).float()
    with torch.no_grad():
        y[:, :2] = net.b(y).chunk(4, 1)[0]
    y = torch.cond(x.sum() > 0, torch.sin, torch.cos, (y,))
    return net.c(torch.cat([y, y]).view(x.shape[0] * 2, 8).half().float())


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    path = tmp_path_factory.mktemp("sound") / "in.pt2"
    export(program, noise(4, 8), path=path, dynamic=[[0]])
    return path


def refuse(path="bad.pt2"):
    said = tool("amp-opt", path, "-o", "out.pt2", status=1).stderr
    assert said.startswith(f"{path}: error: ")
    assert not Path("out.pt2").exists()
    return said


def edit(sound, name, change):
    entries = read_entries(sound)
    content = json.loads(entries[name])
    change(content)
    write_entries("bad.pt2", entries | {name: json.dumps(content)})


def get_graph(content):
    return content["graph_module"]["graph"]


def test_other_files_are_recognised(sound):
    Path("bad.pt2").write_text("<html>")
    assert "it is HTML" in refuse()
    Path("bad.pt2").write_text("some text")
    assert "not a zip archive" in refuse()
    Path("bad.pt2").write_bytes(sound.read_bytes()[:-100])
    assert "truncated" in refuse()
    torch.save(Net(None).state_dict(), "bad.pt2")
    assert "written by torch.save" in refuse()
    write_entries("bad.pt2", {"data/aotinductor/model/code.so": b""})
    assert "AOTInductor" in refuse()


def test_a_flipped_bit_in_a_weight_is_noticed(sound):
    data = bytearray(sound.read_bytes())
    data[data.index(read_entries(sound)["data/weights/weight_0"]) + 9] ^= 1
    Path("bad.pt2").write_bytes(data)
    assert "'data/weights/weight_0' is damaged" in refuse()


@pytest.mark.parametrize(
    ("text", "cause"),
    [("{", "is not JSON"), ("[" * 10**5, "nests over"), ("[]", "malformed")],
)
def test_a_program_that_is_no_graph(sound, text, cause):
    write_entries("bad.pt2", read_entries(sound) | {PROGRAM: text})
    assert cause in refuse()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda c: c["schema_version"].update(major=9), "major version 9"),
        (lambda c: get_graph(c)["nodes"].reverse(), "which nothing before it defines"),
        (
            lambda c: get_graph(c)["nodes"].append(get_graph(c)["nodes"][1]),
            "defined twice",
        ),
        (
            lambda c: get_graph(c)["tensor_values"].pop("linear"),
            "node 'linear' is malformed",
        ),
        (
            lambda c: get_graph(c)["nodes"][1].update(inputs=3),
            "node 'linear' is malformed",
        ),
    ],
)
def test_a_malformed_graph(sound, change, cause):
    edit(sound, PROGRAM, change)
    assert cause in refuse()


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("storage_offset", {"as_int": 1}, "reaches beyond its 256 bytes"),
        ("strides", [{"as_int": -8}, {"as_int": 1}], "reaches beyond"),
        ("strides", [{"as_int": 2**62}, {"as_int": 1}], "reaches beyond"),
        ("sizes", [{"as_int": 64}], "another shape or type"),
        ("dtype", 6, "another shape or type"),
    ],
)
def test_a_weight_that_does_not_match_its_bytes(sound, field, value, cause):
    edit(
        sound,
        INDEX,
        lambda c: c["config"]["a.weight"]["tensor_meta"].update({field: value}),
    )
    said = refuse()
    assert "'a.weight'" in said
    assert cause in said


def test_a_weight_is_only_looked_for_in_the_archive(sound):
    edit(sound, INDEX, lambda c: c["config"]["a.weight"].update(path_name="../../../x"))
    assert "lacks the entry" in refuse()


def test_a_pickled_weight_is_carried_over_unread(sound):
    edit(sound, INDEX, lambda c: c["config"]["a.weight"].update(use_pickle=True))
    pickled = {"data/weights/weight_0": pickle.dumps("no tensor")}
    write_entries("bad.pt2", read_entries("bad.pt2") | pickled)
    said = tool("amp-opt", "bad.pt2", "-o", "out.pt2").stderr
    assert "the values of 'a.weight' are pickled" in said
    assert pickled.items() <= read_entries("out.pt2").items()


def test_only_its_own_format_is_written(sound):
    tool("amp-opt", sound, "-o", "out.onnx", status=2)
    assert "would overwrite" in tool("amp-opt", sound, "-o", sound, status=1).stderr


def list_places(content):
    keys = content if isinstance(content, dict) else range(len(content))
    for key in keys:
        yield content, key
        if isinstance(content[key], dict | list):
            yield from list_places(content[key])


def mutate(content, rng):
    """Drop a field, or give it another's value or an odd one."""
    places = list(list_places(content))
    owner, key = rng.choice(places)
    alike = [other[name] for other, name in places if name == key]
    odd = [None, -1, 0, 1, 7, 2**62, -(2**63), 1.5, "", [], {}]
    if rng.random() < 0.15:
        del owner[key]
    else:
        owner[key] = json.loads(json.dumps(rng.choice(rng.choice([alike, alike, odd]))))


def test_no_mutant_crashes(sound):
    entries, rng, statuses = read_entries(sound), random.Random(0), set()
    for _ in range(300):
        name = rng.choice([PROGRAM] * 5 + [INDEX])
        content = json.loads(entries[name])
        mutate(content, rng)
        write_entries("bad.pt2", entries | {name: json.dumps(content)})
        done = subprocess.run(
            ["amp-opt", "bad.pt2", "-o", "out.pt2"], capture_output=True, timeout=60
        )
        assert done.returncode in (0, 1), done.stderr
        statuses.add(done.returncode)
    assert statuses == {0, 1}
