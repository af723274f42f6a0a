"""`python -m amp_opt train.py`: runs a TensorFlow program in mixed precision."""

import argparse
import atexit
import importlib
import importlib.abc
import importlib.machinery
import os
import runpy
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from ._errors import VersionError


class _AfterImport(importlib.abc.MetaPathFinder):
    """Calls `action` once the program has imported TensorFlow.

    Importing it here would come before the program sets the variables that TensorFlow
    reads as it loads, such as TF_USE_LEGACY_KERAS.
    """

    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action

    def find_spec(
        self, name: str, path: Any, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name != "tensorflow":
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, (f.find_spec(name, path) for f in others)), None)
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_then_act(module: ModuleType) -> None:
            execute(module)
            sys.meta_path.remove(self)
            self._action()

        spec.loader.exec_module = execute_then_act  # type: ignore[method-assign]
        return spec


def _never_imported() -> None:
    print(
        "amp_opt: nothing was converted: the program did not import TensorFlow",
        file=sys.stderr,
    )


def main() -> None:
    """Run the program as Python would, with `amp_opt.tensorflow.enable()` in force."""
    parser = argparse.ArgumentParser(
        prog="python -m amp_opt",
        description="Run a TensorFlow program with every outermost tf.function in "
        "mixed precision.",
    )
    parser.add_argument("--dtype", choices=["f16", "bf16"], default="f16")
    for name in ("allow", "infer", "clear", "deny"):
        parser.add_argument(
            f"--{name}",
            action="append",
            metavar="NAME",
            help=f"move an op type, or nodes, to the {name} list",
        )
    parser.add_argument("--policy", metavar="FILE", help="lists and pins, in JSON")
    parser.add_argument("-m", action="store_true", help="PROGRAM names a module")
    parser.add_argument("program", nargs=argparse.PARSER, metavar="PROGRAM [ARGS]")
    options = vars(parser.parse_args())
    command, is_module = options.pop("program"), options.pop("m")
    if not (is_module or os.path.exists(command[0])):
        parser.error(f"cannot open '{command[0]}'")

    def enable() -> None:
        atexit.unregister(_never_imported)
        given = {name: value for name, value in options.items() if value is not None}
        try:
            importlib.import_module("amp_opt.tensorflow").enable(**given)
        except VersionError as error:
            sys.exit(f"amp_opt: {error}")

    atexit.register(_never_imported)
    sys.meta_path.insert(0, _AfterImport(enable))
    sys.argv = command
    if is_module:
        runpy.run_module(command[0], run_name="__main__", alter_sys=True)
    else:
        if not sys.flags.safe_path:
            sys.path[0] = os.path.dirname(os.path.realpath(command[0]))
        runpy.run_path(command[0], run_name="__main__")


if __name__ == "__main__":
    main()
