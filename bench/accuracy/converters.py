"""Runs amp-opt and its peers, each as a process, and keeps what they write."""

import functools
import json
import shutil
import subprocess
import sys
import venv
from dataclasses import asdict, dataclass
from pathlib import Path

from bench import cache
from bench.models.catalog import Export

HERE = Path(__file__).parent
AMP_OPT = "amp-opt"
TIMEOUT_SECONDS = 3600


@dataclass(frozen=True)
class Converter:
    name: str
    title: str
    tool: str = AMP_OPT  # or a peer's package
    dtype: str = "f16"
    flags: tuple[str, ...] = ()  # amp-opt's; --calibrate gets the samples


CONVERTERS = {
    converter.name: converter
    for converter in [
        Converter("amp-opt", "amp-opt"),
        Converter("calibrate", "amp-opt `--calibrate`", flags=("--calibrate",)),
        Converter("lists-only", "amp-opt `--lists-only`", flags=("--lists-only",)),
        Converter("bf16", "amp-opt, bf16", dtype="bf16"),
        Converter("search", "1e-2", flags=("--calibrate", "--tolerance=1e-2")),
        Converter("tight-search", "1e-3", flags=("--calibrate", "--tolerance=1e-3")),
        Converter("onnxruntime", "ONNX Runtime", "onnxruntime"),
        Converter("onnxconverter", "onnxconverter-common", "onnxconverter-common"),
        Converter("autocast", "AutoCast", "nvidia-modelopt"),
        Converter("autocast-bf16", "AutoCast, bf16", "nvidia-modelopt", "bf16"),
    ]
}


@dataclass(frozen=True)
class Conversion:
    folder: Path  # holds the tool's log too, and amp-opt's report
    failure: str | None

    @property
    def file(self) -> Path:
        return self.folder / "model.onnx"

    def count_runs(self) -> int | None:
        """Return how often amp-opt says that it ran the model to calibrate."""
        report = self.folder / "report.json"
        facts = json.loads(report.read_text()) if report.exists() else {}
        runs: int | None = (facts.get("calibration") or {}).get("runs")
        return runs


def find_amp_opt() -> Path:
    if not (program := shutil.which(AMP_OPT)):
        raise cache.BenchError("amp-opt is not on PATH; run this through ./dev")
    return Path(program)


def get_python(tool: str) -> Path:
    """Return the Python that has a peer, and install the peers on first use."""
    if tool == "onnxruntime":
        return Path(sys.executable)
    return install_peers("peers", HERE / "requirements-peers.txt")


def install_peers(name: str, requirements: Path) -> Path:
    """Return the Python of an environment that has the requirements."""

    def fill(folder: Path) -> None:
        print(f"bench: installing the peers in {folder}", file=sys.stderr)
        venv.create(folder, with_pip=True)
        command = [f"{folder}/bin/pip", "install", "-q", "-r", str(requirements)]
        if subprocess.run(command, stdout=sys.stderr).returncode:
            raise cache.BenchError(f"cannot install {requirements}")

    key = cache.digest_file(requirements)
    return cache.provide(cache.get_root() / name, key, fill) / "bin/python"


@functools.cache
def get_version(peer: str) -> str:
    script = f"from importlib.metadata import version; print(version({peer!r}))"
    return subprocess.check_output([get_python(peer), "-c", script], text=True).strip()


@functools.cache
def fingerprint(tool: str) -> str:
    if tool != AMP_OPT:
        return get_version(tool) + cache.digest_code(HERE / "run_peer.py")
    program = find_amp_opt()
    library = program.resolve().parents[1] / "lib/libamp.so"
    return cache.digest_file(program) + cache.digest_file(library)


def make_command(converter: Converter, export: Export, folder: Path) -> list[str]:
    output = folder / "model.onnx"
    words: list[object]
    if converter.tool == AMP_OPT:
        words = [find_amp_opt(), export.file, "-o", output, "--dtype", converter.dtype]
        words += ["--report", folder / "report.json"]
        for flag in converter.flags:
            words += [flag, export.calibration] if flag == "--calibrate" else [flag]
    else:
        words = [get_python(converter.tool), "-I", HERE / "run_peer.py", converter.tool]
        words += [converter.dtype, export.file, export.calibration, output]
    return list(map(str, words))


def convert(converter: Converter, export: Export, folder: Path) -> Conversion:
    command = make_command(converter, export, folder)
    log = folder / "log.txt"
    try:
        with log.open("w") as stream:
            status = subprocess.run(
                command, stdout=stream, stderr=stream, timeout=TIMEOUT_SECONDS
            ).returncode
    except subprocess.TimeoutExpired:
        return Conversion(folder, f"stopped after {TIMEOUT_SECONDS} s")
    if status == 0:
        return Conversion(folder, None)
    lines = (
        log.read_text(errors="replace").replace(f"{export.folder}/", "").splitlines()
    )
    errors = [line for line in lines if "error" in line.lower()] or ["no message"]
    # amp-opt starts with the cause, and a Python traceback ends with it.
    cause = errors[0 if converter.tool == AMP_OPT else -1]
    return Conversion(folder, f"exit status {status}: {cause.strip()}")


def get_conversion(converter: Converter, export: Export) -> Conversion:
    """Convert a model, unless the cache has it from this build of the tool."""

    def fill(folder: Path) -> None:
        failure = convert(converter, export, folder).failure
        (folder / "failure.json").write_text(json.dumps(failure))

    key = cache.digest(asdict(converter), export.key, fingerprint(converter.tool))
    folder = cache.get_root() / "converted" / export.folder.name / converter.name
    cache.provide(folder, key, fill)
    return Conversion(folder, json.loads((folder / "failure.json").read_text()))
