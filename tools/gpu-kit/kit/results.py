"""Results, saved one JSON line at a time so that a crash loses none."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass
class Results:
    folder: Path
    part: str
    device: str
    small: bool
    failures: int = 0

    def record(
        self, name: str, error: str | None = None, quiet: bool = False, **facts: object
    ) -> None:
        """Saves a result, and prints it unless it passed and is `quiet`."""
        self.failures += error is not None
        if error is not None:
            facts["error"] = error
        line = {"part": self.part, "name": name, "ok": error is None}
        line |= {"device": self.device, "small": self.small} | facts
        with open(self.folder / "results.jsonl", "a", encoding="utf-8") as file:
            print(json.dumps(line), file=file)
        if error is not None or not quiet:
            verdict = "ok" if error is None else "FAILED"
            details = " ".join(f"{key}={value}" for key, value in facts.items())
            print(f"{verdict:6} {self.part}: {name}  {details}", flush=True)

    def read(self) -> list[dict[str, Any]]:
        """What any part has saved in the folder, for this device and size of model."""
        file = self.folder / "results.jsonl"
        lines = []
        for text in file.read_text("utf-8").splitlines() if file.exists() else []:
            # A part that was stopped may have left half a line.
            with suppress(ValueError):
                lines.append(json.loads(text))
        kind = (self.device, self.small)
        return [line for line in lines if (line["device"], line["small"]) == kind]

    @contextmanager
    def attempt(self, name: str, **known: object) -> Iterator[dict[str, object]]:
        """Records the facts that a block gathers, and its exception as a failure."""
        facts = dict(known)
        error = None
        try:
            yield facts
        except Exception as exception:
            error = f"{type(exception).__name__}: {exception}"
        self.record(name, error, False, **facts)
