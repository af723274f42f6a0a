"""Installs the browser of browser.yml beside the toolchain, for test/Reports."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
SPECIFICATION = HERE / "browser.yml"
HOME = Path(os.environ["AMP_TOOLCHAIN"]).parent
PREFIX = HOME / "browser"


def make_command() -> list[str]:
    """Use what ./dev used for the toolchain."""
    where = ["-q", "-p", str(PREFIX), "-f", str(SPECIFICATION)]
    if shutil.which("micromamba"):
        return ["micromamba", "create", "-y", *where]
    if shutil.which("mamba"):
        return ["mamba", "env", "create", "-y", *where]
    if shutil.which("conda"):
        return ["conda", "env", "create", *where]
    # ./dev installed py-rattler for the Python that is not the toolchain's.
    folders = os.environ["PATH"].split(os.pathsep)
    outside = os.pathsep.join(f for f in folders if not f.startswith(str(HOME)))
    python = shutil.which("python3", path=outside) or "python3"
    script = [str(HERE / "create_toolchain.py"), str(SPECIFICATION), str(PREFIX)]
    return ["env", f"PYTHONPATH={HOME / 'bootstrap'}", python, *script]


def create_browser() -> bool:
    """Return whether the browser is there and up to date."""
    stamp = PREFIX / ".environment"
    if stamp.exists() and stamp.read_bytes() == SPECIFICATION.read_bytes():
        return True
    print(f"dev: installing Firefox in {PREFIX} (about 600 MB)", flush=True)
    shutil.rmtree(PREFIX, ignore_errors=True)
    if subprocess.run(make_command()).returncode:
        return False
    shutil.copyfile(SPECIFICATION, stamp)
    return True


if __name__ == "__main__":
    sys.exit(not create_browser())
