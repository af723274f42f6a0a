"""The tools refuse what is wrong or too large, and take graphs of any depth."""

import resource
import subprocess
import zipfile
from pathlib import Path

import pytest
from fuzz_seeds import graphdef as tf
from fuzz_seeds import hostile, plan, pt2
from fuzz_seeds.graphdef import floats, node, placeholder
from fuzz_seeds.hostile import P, X, graph
from fuzz_seeds.parts import to_bytes

LENGTH = 100_000
CASES = [
    pytest.param(reader, cause, seed, id=f"{reader}-{number}")
    for reader, list_cases in hostile.CASES.items()
    for number, (cause, seed) in enumerate(list_cases())
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(to_bytes(content))
    return name


def write_zip(name, seed, folder=""):
    if isinstance(seed, bytes):
        return write(name, seed)
    with zipfile.ZipFile(name, "w") as archive:
        for entry, content in seed.items():
            archive.writestr(folder + entry, to_bytes(content))
    return name


def make_index(seed):
    """A checkpoint's table. All is short enough for lengths of one byte."""

    def seal(entries):
        block = b"".join(bytes([0, len(k), len(v)]) + k + v for k, v in entries)
        block += bytes(5)
        return block + tf.masked_crc32c(block).to_bytes(4, "little")

    first = seal((k[4:].encode(), v) for k, v in seed.items() if k.startswith("key "))
    second = seal([(b"~", bytes([0, len(first) - 5]))])
    footer = bytes([0, 0, len(first), len(second) - 5]).ljust(40, b"\0")
    return first + second + footer + bytes.fromhex("57fb808b247547db")


def unpack(reader, seed):
    """Write a fuzzer's input as files, and return a command that reads them."""
    if reader == "torch":
        return ["amp-opt", write_zip("in.pt2", seed, "model/"), "-o", "out.pt2"]
    if reader == "tensorflow":
        name = next(iter(seed))
        if "data" in seed:
            write("in/variables/variables.index", seed.get("index", make_index(seed)))
            write("in/variables/variables.data-00000-of-00001", seed["data"])
        output = "out" if name == "saved_model.pb" else "out.pb"
        return ["amp-opt", write(f"in/{name}", seed[name]), "-o", output]
    if reader == "plan":
        header = to_bytes(seed.get("weights.json", b""))
        length = len(header).to_bytes(8, "little") if header else b""
        weights = length + header + seed.get("weights.data", b"")
        write("in.plan/weights.safetensors", weights)
        for name in ("plan.json", "kernels.ptx"):
            write(f"in.plan/{name}", seed.get(name, ""))
        return ["amp-run", "in.plan", "--inputs=random", "--device=cpu"]
    model = write("in.pb", graph(X, floats("y", "Exp", "x"))["graph.pb"])
    if reader == "policy":
        return ["amp-opt", model, "--policy", write("in.json", seed)]
    return ["amp-run", model, "--device=cpu", "--inputs", write_zip("in.npz", seed)]


def run(command, seconds=10):
    """With a limit on processor time, which a busy machine does not use up."""

    def limit():
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        # 100,000 calls of even 16 bytes each would not fit.
        resource.setrlimit(resource.RLIMIT_STACK, (1 << 20, 1 << 20))

    return subprocess.run(
        command, capture_output=True, text=True, errors="replace", preexec_fn=limit
    )


def assert_refuses(command, cause, seconds=10):
    done = run(command, seconds)
    assert done.returncode == 1, done.stderr
    assert cause in done.stderr
    assert not list(Path().glob("out*"))


def assert_converts(reader, seed, *flags):
    done = run([*unpack(reader, seed), *flags], seconds=120)
    assert done.returncode == 0, done.stderr[-2000:]


@pytest.mark.parametrize(("reader", "cause", "seed"), CASES)
def test_a_hostile_input(reader, cause, seed):
    command = unpack(reader, seed)
    if cause:
        assert_refuses(command, cause)
    else:
        # Its shapes need not agree, so only the import has to succeed.
        done = run([*command[:2], "--pass-pipeline=builtin.module()"])
        assert done.returncode == 0, done.stderr


def test_too_many_nodes():
    # Each is a message with no fields.
    seed = {"graph.pb": b"\n\0" * 4_000_001}
    assert_refuses(unpack("tensorflow", seed), "limit of 4000000 nodes")
    seed = pt2.make_call("exp", {"self": pt2.T()})
    seed[pt2.PROGRAM]["graph_module"]["graph"]["nodes"] = [0] * 4_000_001
    assert_refuses(unpack("torch", seed), "limit of 4000000 nodes")
    seed = plan.make_kernel()
    seed["plan.json"]["steps"] = [0] * 4_000_001
    assert_refuses(unpack("plan", seed), "limit of 4000000 items")


@pytest.mark.parametrize("op", ["Unpack", "Unknown"])
def test_a_few_nodes_with_too_many_outputs(op):
    nodes = [floats(f"u{i}", op, "x", num=65536) for i in range(1000)]
    last = node("y", "Unknown", *(f"u{i}:65535" for i in range(1000)))
    assert_refuses(unpack("tensorflow", graph(X, *nodes, last)), "limit of 4000000")


def test_a_value_that_fills_a_constant():
    """TensorFlow repeats the last value that is given."""
    filled = tf.constant("c", [1, 2, 3], [23])
    run(unpack("tensorflow", graph(filled))[:2] + ["-o", "out.mlir"])
    expected = b"".join(n.to_bytes(4, "little") for n in [1, 2] + [3] * 21)
    assert expected.hex().upper() in Path("out.mlir").read_text()


def test_a_long_chain_of_tensorflow_nodes():
    """It is listed last to first, with a conditional whose test is far away."""
    ops = ["Identity", "Relu", "Tanh", "Neg"]
    chain = [floats(f"x{i + 1}", ops[i % 4], f"x{i}") for i in range(LENGTH)]
    ends = [
        placeholder("w", (4, 4)),
        floats("x0", "MatMul", "x", "w"),
        floats("s", "Switch", f"x{LENGTH}", "p"),
        floats("a", "MatMul", "s:1", "w"),
        floats("y", "Merge", "s", "a", N=2),
    ]
    assert_converts("tensorflow", graph(X, P, *ends, *reversed(chain)))


def test_a_long_chain_of_calls():
    seed = hostile.make_calls(5000, lambda i: [i + 1] if i < 4999 else [])
    assert_converts("tensorflow", seed)


def test_the_deepest_control_flow_of_tensorflow():
    assert_converts("tensorflow", hostile.make_cases(4, 65))


def test_a_long_chain_of_views():
    """A write through the last has to be followed back to the first."""
    g = pt2.Graph()
    [first] = [x] = g.call("mm", {"self": pt2.T(), "mat2": pt2.T((4, 4))})
    for _ in range(LENGTH):
        [x] = g.call("alias", {"self": x})
    g.call("relu_", {"self": x})
    command = [*unpack("torch", g.finish([first]))[:2], "--check-only"]
    done = run([*command, "--report=r.json"], seconds=120)
    assert done.returncode == 0, done.stderr[-2000:]


def test_a_long_chain_of_pytorch_nodes():
    g = pt2.Graph()
    [x] = g.call("mm", {"self": pt2.T(), "mat2": pt2.T((4, 4))})
    for i in range(LENGTH):
        [x] = g.call(["alias", "relu_", "tanh", "neg"][i % 4], {"self": x})
    assert_converts("torch", g.finish([x]))


def test_a_long_plan_that_reuses_one_slot():
    seed = plan.make_kernel()
    saved, [step] = seed["plan.json"], seed["plan.json"]["steps"]
    scratch = {"size": 16, "offset": 512, "constant": False}
    for number in range(3, LENGTH):
        saved["buffers"].append(scratch)
        argument = step["arguments"][-1] | {"buffer": number}
        saved["steps"].append(step | {"arguments": [argument]})
    # The last takes the output's place, so every other has been judged by then.
    saved["buffers"][-1] = scratch | {"offset": 2048}
    cause = f"buffer 2 and buffer {LENGTH - 1} overlap"
    assert_refuses(unpack("plan", seed), cause)


def test_a_number_of_a_type_that_the_dialect_lacks_is_not_made():
    """Without a weight, the lowering makes one of the statistics' type."""
    g, complex64 = pt2.Graph(), 10
    stored = {name: pt2.T((4,), complex64) for name in ("running_mean", "running_var")}
    outputs = g.call("batch_norm", {"input": pt2.T(), "training": False} | stored)
    assert_converts("torch", g.finish(outputs))
