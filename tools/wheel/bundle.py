"""Copies programs with their shared libraries, so that they run from anywhere."""

import re
import subprocess
from pathlib import Path

RUN_PATH = "$ORIGIN/../lib"
GLIBC = re.compile(r"(ld-linux.*|lib(c|m|mvec|dl|rt|pthread|util|resolv))\.so\.\d+")
NVIDIA = re.compile(r"lib(cuda|cublas|cudnn|nvrtc)")


class RelocationError(Exception):
    pass


def _run(*command: str | Path, env: dict[str, str] | None = None) -> str:
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RelocationError(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout


def libraries_of(program: Path) -> dict[str, Path]:
    """Where the loader finds each library outside glibc, in a bare environment."""
    listing = _run(program, env={"LD_TRACE_LOADED_OBJECTS": "1"})
    if missing := re.findall(r"(\S+) => not found", listing):
        raise RelocationError(f"{program} cannot find {', '.join(missing)}")
    return {
        name: Path(path).resolve()
        for name, path in re.findall(r"(\S+) => (.+) \(0x", listing)
        if not GLIBC.fullmatch(name)
    }


def _copy(source: Path, target: Path) -> None:
    """Strips a file, and points a run path that names this machine at the kit."""
    target.parent.mkdir(parents=True, exist_ok=True)
    _run("llvm-strip", "--strip-unneeded", source, "-o", target)
    dynamic = _run("llvm-readelf", "--dynamic", target)
    for old in set(re.findall(r"Library r(?:un)?path: \[(.*)\]", dynamic)):
        if all(folder.startswith("$ORIGIN") for folder in old.split(":") if folder):
            continue
        before = old.encode() + b"\0"
        if len(RUN_PATH) >= len(before):
            raise RelocationError(f"the run path of {source} is too short to replace")
        after = RUN_PATH.encode().ljust(len(before), b"\0")
        target.write_bytes(target.read_bytes().replace(before, after, 1))


def copy_programs(programs: list[Path], root: Path) -> None:
    """Fills root/bin and root/lib, and checks that the copies load nothing else."""
    libraries: dict[str, Path] = {}
    for program in programs:
        _copy(program, root / "bin" / program.name)
        libraries |= libraries_of(program)
    for name, source in libraries.items():
        if NVIDIA.match(name):
            raise RelocationError(f"{name} is linked, but must be opened at run time")
        _copy(source, root / "lib" / name)
    for program in programs:
        copy = root / "bin" / program.name
        for name, found in libraries_of(copy).items():
            if found.parent != root / "lib":
                raise RelocationError(f"{copy.name} still takes {name} from {found}")
        _run(copy, "--help", env={})
