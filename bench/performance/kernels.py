"""What ptxas and the PTX say of a plan's generated kernels."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from bench.cache import BenchError
from bench.performance.plans import Json
from bench.programs import call

WIDE = 16
_ENTRY = re.compile(r"\.entry\s+(\w+)\s*\((.*?)^}", re.MULTILINE | re.DOTALL)
_LOAD = re.compile(r"\bldu?((?:\.[\w:]+)*?)(?:\.v(\d))?\.[bfsu](\d+)\s")
_LOCAL_SPACE = re.compile(r"\.(param|shared|local|const)")
_USAGE = re.compile(
    r"Function properties for (\w+)\n"
    r".* (\d+) bytes spill stores, (\d+) bytes spill loads\n"
    r".*Used (\d+) registers"
)


@dataclass(frozen=True)
class Kernel:
    registers: int
    spill_bytes: int  # stored and loaded
    loads: list[int]  # the bytes of each instruction that reads global memory

    @property
    def loads_wide(self) -> bool:
        """A broadcast operand may come in narrower loads, but not half the bytes."""
        return 2 * sum(size for size in self.loads if size >= WIDE) > sum(self.loads)


def read_loads(ptx: str) -> dict[str, list[int]]:
    return {
        name: [
            int(lanes or 1) * int(bits) // 8
            for qualifiers, lanes, bits in _LOAD.findall(body)
            if not _LOCAL_SPACE.search(qualifiers)
        ]
        for name, body in _ENTRY.findall(ptx)
    }


def assemble(file: Path, sm: int) -> dict[str, Kernel]:
    loads = read_loads(file.read_text()) if file.exists() else {}
    if not loads:
        return {}
    said = call("ptxas", "-v", f"-arch=sm_{sm}", file, "-o", os.devnull).stderr
    usage = {
        name: (int(registers), int(stored) + int(loaded))
        for name, stored, loaded, registers in _USAGE.findall(said)
    }
    if missing := loads.keys() - usage.keys():
        raise BenchError(f"ptxas says nothing of {', '.join(sorted(missing))}")
    return {name: Kernel(*usage[name], sizes) for name, sizes in loads.items()}


def find_exemption(step: Json) -> str | None:
    """Say why a `loop_` kernel need not load 16 bytes a thread.

    A plan does not give a kernel's element types. So an input counts as having one
    element for each of the output's if their sizes could differ by type alone.
    """
    arguments = step["arguments"]
    if any(a["alignment"] % WIDE or a["byte_size"] % WIDE for a in arguments):
        return "not aligned"
    read = [a["byte_size"] for a in arguments if not a["writes"]]
    written = [a["byte_size"] for a in arguments if a["writes"]]
    ratios = {max(r, w) / min(r, w) for r in read for w in written if r and w}
    return None if ratios & {1, 2, 4, 8} else "not elementwise"
