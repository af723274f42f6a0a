"""However a write ends, the outputs are all new or all old, with nothing beside."""

import contextlib
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import onnx
import pytest
from harness import build, noise, tool

BUILD = Path(os.environ["AMP_BUILD_DIR"])
CONVERT = ["amp-opt", "in.onnx", "-o", "out/m.onnx"]
# Each with the files that it stages.
JOBS = {
    "external data": (CONVERT, 2),
    "plan": (["amp-opt", "in.onnx", "-o", "out/m.plan", "--target=sm_80"], 3),
    "arrays": (
        ["amp-run", "in.onnx", "--amp", "--device=cpu", "--inputs=random"]
        + ["--output=out/m.npz"],
        1,
    ),
}
INTERRUPTS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]
# Loaded into the tool, it stands for file systems and moments that are hard to come by.
FAULTS = r"""
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int has(const char *fault) { return !!strstr(getenv("FAULTS"), fault); }

int renameat2(int a, const char *from, int b, const char *to, unsigned flags) {
  if (has("signal"))
    kill(getpid(), SIGTERM);
  if (has("no-swap"))
    return errno = EINVAL, -1;
  return syscall(SYS_renameat2, a, from, b, to, flags);
}

int link(const char *from, const char *to) {
  return has("no-link") ? (errno = EPERM, -1) : linkat(-100, from, -100, to, 0);
}

int close(int file) {
  char name[64], path[4096] = "";
  snprintf(name, sizeof(name), "/proc/self/fd/%d", file);
  readlink(name, path, sizeof(path) - 1);
  int status = syscall(SYS_close, file);
  return has("close") && strstr(path, "/new") ? (errno = EDQUOT, -1) : status;
}
"""
HOST = """
import ctypes, signal, sys
caught = []
signal.signal(signal.SIGTERM, lambda *_: caught.append(1))
def read_handled():
    lines = open("/proc/self/status").read().splitlines()
    return [line for line in lines if line.startswith(("SigCgt", "SigBlk"))]
library = ctypes.CDLL(sys.argv[1])
words = (ctypes.c_char_p * len(sys.argv))(*map(str.encode, sys.argv[2:]), None)
before = read_handled()
assert library.ampOptMain(len(sys.argv) - 2, words) == 0
assert caught == [1] and read_handled() == before
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "g (float[256,256] x) => (float[256,256] y) { y = MatMul(x, w) }"
    model = build(text, w=noise(256, 256))
    onnx.save(model, "in.onnx", save_as_external_data=True, location="in.data")
    Path("out").mkdir()


@pytest.fixture(scope="module")
def faults(tmp_path_factory):
    library = tmp_path_factory.mktemp("faults") / "faults.so"
    tool("clang", "-shared", "-fPIC", "-xc", "-", "-o", library, input=FAULTS)
    return lambda names: os.environ | {"LD_PRELOAD": str(library), "FAULTS": names}


def read_outputs():
    return {p: p.is_file() and p.read_bytes() for p in Path("out").rglob("*")}


def write_earlier():
    Path("out/m.plan").mkdir()
    for name in ("m.onnx", "m.onnx.data", "m.npz", "m.plan/plan.json"):
        Path("out", name).write_text(f"the earlier {name}")
    return read_outputs()


def list_staged():
    return [Path(d, n) for d, _, names in os.walk("out") if ".amp-" in d for n in names]


def assert_all_new(earlier):
    assert read_outputs().keys() == earlier.keys()
    [weight] = onnx.load("out/m.onnx").graph.initializer
    assert len(weight.raw_data) == 2 * 256 * 256


@contextlib.contextmanager
def stalled(command, files, **options):
    """Hold a tool with its outputs staged: its policy goes to a pipe that is full."""
    os.mkfifo("pipe")
    pipe = os.open("pipe", os.O_RDWR | os.O_NONBLOCK)
    with contextlib.suppress(BlockingIOError):
        while os.write(pipe, b" "):
            pass
    process = subprocess.Popen(
        [*command, "--save-policy=pipe"], stderr=subprocess.PIPE, text=True, **options
    )
    try:
        deadline = time.monotonic() + 300
        while len(list_staged()) < files:
            assert process.poll() is None, process.stderr.read()
            assert time.monotonic() < deadline
            time.sleep(0.01)
        yield process
        os.read(pipe, 1 << 20)
        process.said = process.communicate(timeout=300)[1]
    finally:
        process.kill()
        os.close(pipe)


@pytest.mark.parametrize(
    ("job", "number"),
    [*zip(JOBS, INTERRUPTS, strict=True), ("external data", signal.SIGSEGV)],
)
def test_a_signal_leaves_the_earlier_outputs(job, number):
    def prepare():
        signal.signal(number, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    earlier = write_earlier()
    with stalled(*JOBS[job], preexec_fn=prepare) as process:
        process.send_signal(number)
        assert process.wait(300) == -number
    assert read_outputs() == earlier


def test_a_signal_that_is_ignored_stays_so():
    earlier = write_earlier()
    with stalled(["nohup", *CONVERT], 2, stdout=subprocess.DEVNULL) as process:
        process.send_signal(signal.SIGHUP)
    assert process.returncode == 0, process.said
    assert_all_new(earlier)


def test_a_host_keeps_its_handlers():
    earlier = write_earlier()
    host = [sys.executable, "-c", HOST, BUILD / "lib/libamp.so"]
    with stalled([*host, *CONVERT], 2) as process:
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 0, process.said
    assert_all_new(earlier)


@pytest.mark.parametrize("system", ["", "no-swap", "no-swap no-link"])
def test_a_signal_waits_until_all_are_in_place(faults, system):
    earlier = write_earlier()
    tool(*CONVERT, status=-signal.SIGTERM, env=faults(f"signal {system}"))
    assert_all_new(earlier)


@pytest.mark.parametrize("system", ["", "no-swap", "no-swap no-link"])
@pytest.mark.parametrize("has_earlier", [False, True])
def test_if_the_last_cannot_move_the_first_moves_back(faults, system, has_earlier):
    earlier = write_earlier() if has_earlier else {}
    with stalled(CONVERT, 2, env=faults(system)) as process:
        # The data comes first, and is the larger.
        min(list_staged(), key=lambda path: path.stat().st_size).unlink()
    assert process.returncode == 1
    assert "out/m.onnx: error: cannot write it" in process.said
    assert read_outputs() == earlier


def test_a_folder_is_replaced_where_nothing_can_swap(faults):
    write_earlier()
    tool(*JOBS["plan"][0], env=faults("no-swap"))
    assert len(list(Path("out/m.plan").iterdir())) == 3
    assert not list(Path("out").glob(".*"))


def test_an_error_on_closing_counts(faults):
    earlier = write_earlier()
    said = tool(*CONVERT, status=1, env=faults("close")).stderr
    assert "cannot write it: Disk quota exceeded" in said
    assert read_outputs() == earlier


@pytest.mark.parametrize("job", JOBS)
def test_a_limit_on_the_size_of_files(job):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    earlier = write_earlier()
    assert "File too large" in tool(*JOBS[job][0], status=1, preexec_fn=limit).stderr
    assert read_outputs() == earlier


@pytest.mark.parametrize("job", JOBS)
def test_a_full_disk(job):
    """The small disk is mounted for one shell alone, which copies what is left."""
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = "mount -t tmpfs -o size=64k tmpfs out"
    if (
        not shutil.which("unshare")
        or subprocess.run([*private, mount], capture_output=True).returncode
    ):
        pytest.skip("this user cannot mount a tmpfs")
    earlier = write_earlier()
    shutil.move("out", "earlier")
    Path("out").mkdir()
    script = f'{mount} && cp -r earlier/. out; "$@"; echo $?; cp -r out left'
    done = tool(*private, script, "sh", *JOBS[job][0])
    assert done.stdout == "1\n"
    assert "No space left on device" in done.stderr
    Path("left").replace("out")
    assert read_outputs() == earlier


def test_a_report_that_cannot_be_written_leaves_the_old_model(tmp_path):
    text = "g (float[8,8] x) => (float[8,8] y) { y = MatMul(x, W0) }"
    onnx.save(build(text), tmp_path / "small.onnx")
    (tmp_path / "kept.onnx").write_text("old")
    # The model fits in this many blocks, and the page does not.
    command = "ulimit -f 8 && amp-opt small.onnx -o kept.onnx"
    said = tool("sh", "-c", f"{command} --report r.html", status=1, cwd=tmp_path).stderr
    assert "r.html: error" in said and (tmp_path / "kept.onnx").read_text() == "old"
    tool("sh", "-c", command, cwd=tmp_path)
