"""Copies the tools with their libraries, so that they run on any Linux with glibc.

The copies load into a process that has a libstdc++, protobuf or oneDNN of its own, so
each library gets a private name. So do its symbols: the loader would otherwise take the
host's protobuf for ours, and merge the state of two libstdc++'s locales.
"""

import os
import re
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TOOLS = ("amp-opt", "amp-run")
# The wheel's tag in pyproject.toml and the sysroot in environment.yml say so too.
OLDEST_GLIBC = (2, 34)
GLIBC = re.compile(r"(ld-linux.*|lib(c|m|mvec|dl|rt|pthread|util|resolv))\.so\.\d+")
NOWHERE = b"/nonexistent"
# These keep their symbols: a process is better off with one unwinder and one OpenMP.
SHARED = re.compile(r"lib(amp|gcc_s|gomp)\.so")
LINKERS = {"_init", "_fini", "_end", "_edata", "__bss_start"}
NVIDIA = re.compile(r"lib(cuda|cublas|cudnn|nvrtc)")


class BundleError(Exception):
    pass


def _run(*command: str | Path, env: dict[str, str] | None = None) -> str:
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise BundleError(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout


def _find_libraries(program: Path) -> dict[str, Path]:
    """Where the loader finds each library outside glibc, in a bare environment."""
    listing = _run(program, env={"LD_TRACE_LOADED_OBJECTS": "1"})
    if missing := re.findall(r"(\S+) => not found", listing):
        raise BundleError(f"{program} cannot find {', '.join(missing)}")
    return {
        name: Path(path).resolve()
        for name, path in re.findall(r"(\S+) => (.+) \(0x", listing)
        if not GLIBC.fullmatch(name)
    }


def _make_private(name: str) -> str:
    return name if name == "libamp.so" else name.replace("lib", "libamp-", 1)


def _list_private_symbols(libraries: dict[str, Path]) -> str:
    """Old and new names, a pair to a line."""
    files = [path for name, path in libraries.items() if not SHARED.match(name)]
    listing = _run("llvm-nm", "--dynamic", "--defined-only", *files)
    # Those of type A name versions.
    names = set(re.findall(r"(?m)^\w+ [^A] ([^@\s]+)", listing)) - LINKERS
    return "".join(f"{name} {name}.amp\n" for name in sorted(names))


def _forget_folders(file: Path) -> None:
    """OpenSSL, for one, would read its settings from the machine's toolchain."""
    data = file.read_bytes()
    for variable in ("AMP_TOOLCHAIN", "AMP_BUILD_DIR"):
        folder = os.fsencode(os.environ[variable])
        # A shorter one could be other bytes by chance.
        if len(folder) >= len(NOWHERE):
            data = data.replace(folder, NOWHERE.ljust(len(folder), b"/"))
    file.write_bytes(data)


def _copy(source: Path, target: Path, symbols: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    # A program may have the old one open.
    target.unlink(missing_ok=True)
    _run("llvm-strip", "--strip-unneeded", source, "-o", target)
    _run("patchelf", "--rename-dynamic-symbols", symbols, target)
    flags = ["--set-rpath", "$ORIGIN/../lib"]
    if target.parent.name == "lib":
        flags += ["--set-soname", target.name]
    for name in _run("patchelf", "--print-needed", target).split():
        if not GLIBC.fullmatch(name):
            flags += ["--replace-needed", name, _make_private(name)]
    _run("patchelf", *flags, target)
    _forget_folders(target)

    versions = _run("llvm-readelf", "--version-info", target)
    for major, minor in re.findall(r"GLIBC_(\d+)\.(\d+)", versions):
        if (int(major), int(minor)) > OLDEST_GLIBC:
            raise BundleError(f"{source} needs glibc {major}.{minor}, which is too new")


def bundle_tools(build: Path, root: Path) -> list[Path]:
    """Fill root/bin and root/lib, and return the libraries that are not our own."""
    programs = [build / "bin" / name for name in TOOLS]
    libraries = {n: p for tool in programs for n, p in _find_libraries(tool).items()}
    if linked := next(filter(NVIDIA.match, libraries), None):
        raise BundleError(f"{linked} is linked, but must be opened at run time")
    copies = {root / "lib" / _make_private(n): path for n, path in libraries.items()}
    copies |= {root / "bin" / program.name: program for program in programs}
    with tempfile.TemporaryDirectory() as scratch:
        symbols = Path(scratch, "symbols")
        symbols.write_text(_list_private_symbols(libraries))
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(lambda to: _copy(copies[to], to, symbols), copies))

    for tool in TOOLS:
        for name, found in _find_libraries(root / "bin" / tool).items():
            if found.parent != root.resolve() / "lib":
                raise BundleError(f"{tool} still takes {name} from {found}")
        _run(root / "bin" / tool, "--help", env={"LD_BIND_NOW": "1"})
    return [path for name, path in libraries.items() if name != "libamp.so"]
