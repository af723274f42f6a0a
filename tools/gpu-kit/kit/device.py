"""What the other results were measured on."""

import ctypes
import json
import os
import platform
import subprocess
from importlib import metadata
from pathlib import Path

from kit.context import WHEELS, Context, KitError

# From cudnn_graph.h.
DEVICEPROP_DESCRIPTOR = 38
ATTR_DEVICE_ID, ATTR_JSON = 2700, 2702
TYPE_INT32, TYPE_CHAR = 23, 24


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def describe_to_cudnn(library: Path) -> str:
    """cuDNN's own description of device 0, by which it can plan with no GPU."""
    cudnn = ctypes.CDLL(str(library))

    def call(function: str, *arguments: object) -> None:
        if status := getattr(cudnn, f"cudnnBackend{function}")(*arguments):
            raise KitError(f"cudnnBackend{function} returned {status}")

    descriptor, size = ctypes.c_void_p(), ctypes.c_int64()
    call("CreateDescriptor", DEVICEPROP_DESCRIPTOR, ctypes.byref(descriptor))
    try:
        one, device = ctypes.c_int64(1), ctypes.byref(ctypes.c_int32(0))
        call("SetAttribute", descriptor, ATTR_DEVICE_ID, TYPE_INT32, one, device)
        call("Finalize", descriptor)
        query = ("GetAttribute", descriptor, ATTR_JSON, TYPE_CHAR)
        call(*query, ctypes.c_int64(0), ctypes.byref(size), None)
        text = ctypes.create_string_buffer(size.value + 1)
        call(*query, size, ctypes.byref(size), text)
    finally:
        call("DestroyDescriptor", descriptor)
    return json.dumps(json.loads(text.value), indent=2) + "\n"


def _save_cudnn_description(context: Context) -> None:
    folders = os.environ["AMP_CUDA_LIBRARY_PATH"].split(os.pathsep)
    files = [Path(folder, "libcudnn.so.9") for folder in folders]
    try:
        text = describe_to_cudnn(next(filter(Path.exists, files), files[0]))
    except (KitError, OSError, ValueError) as error:
        # Nothing that the kit checks depends on it.
        context.results.record("cudnn-device.json", saved=False, reason=str(error))
        return
    (context.results.folder / "cudnn-device.json").write_text(text)
    context.results.record("cudnn-device.json", saved=True)


def run(context: Context) -> None:
    packages = ["torch", "numpy", "onnx", *WHEELS.values()]
    context.results.record(
        "host",
        system=platform.platform(),
        cores=len(os.sched_getaffinity(0)),
        python=platform.python_version(),
        packages={package: _version(package) for package in packages},
    )
    with context.results.attempt("tools") as facts:
        facts["version"] = context.call("amp-opt", "--version")[0].strip()
    if context.device != "cuda":
        return
    libraries = os.environ["AMP_CUDA_LIBRARY_PATH"]
    with context.results.attempt("gpu", libraries=libraries) as facts:
        fields = ["name", "compute_cap", "driver_version", "memory.total"]
        table = subprocess.check_output(
            ["nvidia-smi", f"--query-gpu={','.join(fields)}", "--format=csv,noheader"],
            text=True,
        )
        facts["gpus"] = [
            dict(zip(fields, row.split(", "), strict=True))
            for row in table.splitlines()
        ]
    _save_cudnn_description(context)
