"""The tools, and the CUDA libraries that they are to use."""

import os
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from kit.results import Results

ROOT = Path(__file__).resolve().parents[1]
WHEELS = {
    "libcublasLt.so.13": "nvidia-cublas",
    "libcudnn.so.9": "nvidia-cudnn-cu13",
    "libnvrtc.so.13": "nvidia-cuda-nvrtc",
}
# The first run is eager, and the runs after it replay a CUDA Graph.
REPLAY = ["--repeat", "3"]


class KitError(Exception):
    """A failure whose message says all that there is to say."""


def find_wheel_folders(import_path: Iterable[str]) -> list[Path]:
    """The folders of cuBLASLt, cuDNN and NVRTC among the installed NVIDIA wheels."""
    roots = [Path(entry, "nvidia") for entry in import_path]
    folders = []
    for library, wheel in WHEELS.items():
        found = [file for root in roots for file in root.glob(f"*/lib/{library}")]
        if not found:
            raise KitError(
                f"no installed wheel has {library}: use a PyTorch built for CUDA 13, "
                f"install {wheel}, or set AMP_CUDA_LIBRARY_PATH"
            )
        folders.append(found[0].parent.resolve())
    return list(dict.fromkeys(folders))


def _use_wheels() -> None:
    folders = os.pathsep.join(map(str, find_wheel_folders(sys.path)))
    os.environ["AMP_CUDA_LIBRARY_PATH"] = folders
    # cuDNN and NVRTC open more libraries by name, which must not come from a
    # system toolkit of another version.
    inherited = os.environ.get("LD_LIBRARY_PATH")
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, [folders, inherited]))


class Context:
    """What a part works with. Making one points the environment at the wheels."""

    def __init__(
        self, results: Results, scratch: Path, amp_run_args: list[str], resume: bool
    ):
        self.resume = resume
        self.results = results
        self.scratch = scratch
        self.device = results.device
        self.small = results.small
        self.amp_run_args = ["--device", self.device, *amp_run_args]
        # The kit's copy of amp_opt finds the tools by this.
        os.environ["AMP_BUILD_DIR"] = str(ROOT)
        if self.device == "cuda" and not os.environ.get("AMP_CUDA_LIBRARY_PATH"):
            _use_wheels()

    @staticmethod
    def tool(name: str) -> Path:
        return ROOT / "bin" / name

    def call(self, name: str, *arguments: str | Path) -> tuple[str, str]:
        """Runs a tool, logs its stderr, and returns its stdout and stderr."""
        extra = self.amp_run_args if name == "amp-run" else []
        command = [str(word) for word in (self.tool(name), *arguments, *extra)]
        print("$", *command, file=sys.stderr, flush=True)
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", check=False
        )
        print(done.stderr, end="", file=sys.stderr, flush=True)
        if done.returncode != 0:
            tail = done.stderr.strip()[-1000:]
            raise KitError(f"{name} ended with status {done.returncode}: {tail}")
        return done.stdout, done.stderr
