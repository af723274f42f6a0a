"""Both routes of pip, each into a new virtual environment outside the checkout.

They reuse the toolchain and the build. With AMP_TEST_COLD=1 the git route starts from
nothing, and has no conda either.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import nvidia
import onnxruntime
import pytest
from harness import relative_l2, tool
from huggingface_hub import hf_hub_download
from import_order import SESSION, check_order
from transformers import AutoTokenizer

ROOT = Path(__file__).resolve().parents[2]
BUILD, TOOLCHAIN = os.environ["AMP_BUILD_DIR"], Path(os.environ["AMP_TOOLCHAIN"])
MODEL = "Xenova/all-MiniLM-L6-v2"
# As a user's shell has it: with pip's settings, and nothing of ./dev's.
SHELL = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("AMP_", "CCACHE_", "PYTHON"))
} | {"PATH": os.defpath}
JOB = """
import sys, numpy as np, amp_opt
report = amp_opt.convert(sys.argv[1], "api.onnx", dtype="bf16")
assert report.summary.low_flops_share > 0.99
np.savez("api.npz", **amp_opt.Session("api.onnx").run(dict(np.load("in.npz"))))
"""
OWN_LIBRARIES = """
assert session._handle.is_in_process
files = {line.split()[-1] for line in open("/proc/self/maps") if "stdc++" in line}
assert sorted("amp_opt" in file for file in files) == [False, True], files
"""


def install(folder, requirement, *flags, **variables):
    tool(sys.executable, "-m", "venv", folder)
    pip = [folder / "bin/pip", "install", "-q", requirement, *flags]
    tool(*pip, cwd=folder, env=SHELL | variables, timeout=3000)
    return folder


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel é")
    tool(ROOT / "dev", "wheel", folder)
    (wheel,) = folder.glob("*-py3-none-manylinux_2_34_x86_64.whl")
    return install(folder / "venv", wheel)


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    folder = tmp_path_factory.mktemp("git")
    # A repository of the files as they are now, committed or not.
    git = ["git", f"--git-dir={folder}/source.git", "-c", "user.name=test"]
    git += ["-c", "user.email=test@example.invalid"]
    tool(*git, "init", "--bare")
    tool(*git, f"--work-tree={ROOT}", "add", "--all")
    tool(*git, f"--work-tree={ROOT}", "commit", "-m", "Snapshot")
    url = f"git+file://{folder}/source.git"
    if not os.environ.get("AMP_TEST_COLD"):
        built = f"--config-settings=cmake.define.AMP_BUILD_DIR={BUILD}"
        return install(folder / "venv", url, built, AMP_HOME=str(TOOLCHAIN.parent))
    install(folder / "venv", url, XDG_CACHE_HOME=str(folder / "cache"))
    shutil.rmtree(folder / "cache")
    return folder / "venv"


@pytest.fixture(scope="module")
def package(from_wheel):
    return next(from_wheel.glob("lib/*/site-packages/amp_opt"))


@pytest.mark.parametrize("route", ["from_wheel", "from_git"])
def test_it_converts_and_runs_a_pretrained_model(route, request, tmp_path):
    scripts = request.getfixturevalue(route) / "bin"
    model = shutil.copy(hf_hub_download(MODEL, "onnx/model.onnx"), tmp_path)
    tokenize = AutoTokenizer.from_pretrained(MODEL)
    feeds = dict(tokenize(["Half the bits, and the same answer."], return_tensors="np"))
    np.savez(tmp_path / "in.npz", **feeds)
    (want,) = onnxruntime.InferenceSession(model).run(None, feeds)

    bare = {"cwd": tmp_path, "env": {"AMP_CACHE_DIR": str(tmp_path / "cache")}}
    tool(scripts / "amp-opt", model, "-o", "low.onnx", "--min-low-share=0.99", **bare)
    tool(scripts / "amp-run", "low.onnx", "--inputs=in.npz", "--output=t.npz", **bare)
    tool(scripts / "python", "-c", JOB, model, **bare)
    for file, tolerance in (("t.npz", 1e-2), ("api.npz", 5e-2)):
        (got,) = np.load(tmp_path / file).values()
        assert 1e-5 < relative_l2(got, want) < tolerance
    assert "bf16" in tool(scripts / "amp-opt", model, "--dtype=f8", status=2).stderr


def test_it_runs_on_the_oldest_glibc_and_nothing_else(package):
    glibc = TOOLCHAIN / "x86_64-conda-linux-gnu/sysroot/lib64"
    assert "version 2.34" in tool(glibc / "ld-linux-x86-64.so.2", "--version").stdout
    loader = [
        glibc / "ld-linux-x86-64.so.2",
        "--inhibit-cache",
        "--library-path",
        glibc,
    ]
    command = [package / "bin/amp-run", ROOT / "examples/classifier.onnx", "--amp"]
    command += ["--inputs=random", "--input-shape=image=1x3x32x32", "--device=cpu"]
    trace = tool(*loader, *command, env={"LD_DEBUG": "libs", "LD_BIND_NOW": "1"}).stderr
    loaded = [
        x.split("calling init: ")[1] for x in trace.split("\n") if "g init: " in x
    ]
    assert {Path(file).parent.resolve() for file in loaded} == {glibc, package / "lib"}


def test_it_keeps_no_path_of_this_machine(package):
    for file in [*package.glob("bin/*"), *package.glob("lib/*")]:
        data = file.read_bytes()
        assert os.fsencode(TOOLCHAIN) not in data and os.fsencode(BUILD) not in data


def test_each_bundled_library_has_a_licence(package):
    folder = next(package.parent.glob("amp_opt-*.dist-info/licenses"))
    notice = (folder / "NOTICE").read_text().replace(",", " ").split()
    for library in package.glob("lib/libamp-*"):
        assert library.name.replace("amp-", "").split(".so")[0] in notice
    for file, words in {
        "libstdcxx/COPYING": "GNU GENERAL PUBLIC LICENSE",
        "libstdcxx/RUNTIME.LIBRARY.EXCEPTION": "Eligible",
        "llvmdev/LICENSE.TXT": "LLVM Exceptions",
        "llvmdev/ConvertUTF.txt": "Unicode, Inc.",
        "llvmdev/regex.txt": "Neither the name of the University",
        "libprotobuf/utf8_range.txt": "WITHOUT WARRANTY",
        "onednn/THIRD-PARTY-PROGRAMS": "XByak",
        "cuda-nvvm-tools/LICENSE": "libdevice.10.bc",
    }.items():
        assert words in (folder / file).read_text(), file


def test_it_finds_nvidias_wheels_beside_it(from_wheel, package):
    # PyTorch has brought the packages of the extra, which are a gigabyte.
    query = (
        "import importlib.metadata as m, json; print(json.dumps(m.requires('amp-opt')))"
    )
    needs = json.loads(tool(from_wheel / "bin/python", "-c", query, env={}).stdout)
    extra = [need.split(";")[0] for need in needs if '"cuda"' in need]
    assert len(extra) == 3
    tool(sys.executable, "-m", "pip", "install", "--dry-run", "--no-index", *extra)
    link = package.parent / "nvidia"
    link.symlink_to(nvidia.__path__[0])
    said = tool(from_wheel / "bin/amp-run", "--devices", env={}).stdout
    link.unlink()
    for file in ("cu13/lib/libcublasLt", "cudnn/lib/libcudnn", "cu13/lib/libnvrtc"):
        assert f"{link}/{file}" in said


@pytest.mark.parametrize("first", [True, False], ids=["before", "after"])
@pytest.mark.parametrize(
    ("environment", "work"),
    [
        ("frameworks", "import torch; torch.conv2d(*[torch.ones(8, 8, 9, 9)] * 2)"),
        ("tensorflow", "import tensorflow as tf; tf.eye(64) @ tf.eye(64)"),
    ],
    ids=["torch", "tensorflow"],
)
def test_a_session_shares_a_process_with_a_framework(
    package, environment, work, first, tmp_path, monkeypatch
):
    (tmp_path / "amp_opt").symlink_to(package)
    monkeypatch.setattr(
        sys, "executable", TOOLCHAIN.parent / environment / "bin/python"
    )
    steps = (work, SESSION, work) if first else (SESSION, work, SESSION)
    check_order(tmp_path, *steps, OWN_LIBRARIES)
