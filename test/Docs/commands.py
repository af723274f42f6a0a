"""Checks a command without running it, against the tools' help and the tree."""

import contextlib
import functools
import io
import os
import re
import runpy
import shlex
import subprocess
import sys
from unittest import mock

from manual import ROOT

FLAG = re.compile(r"(?<![\w-])--?[a-z][\w-]*")
# Other paths, such as lib/libamp.so, may be of an installed package.
SOURCE_PATH = re.compile(
    r"((bench|examples|passes|python|runtime|test|tools)/|lib/[A-Z]|include/amp)[\w./*-]*"
)
# What follows these words is described by the help of that Python program.
SCRIPTS = {
    "./dev test": "tools/dev/run_tests.py",
    "./dev lint": "tools/dev/lint.py",
    "./dev fuzz": "tools/dev/fuzz.py",
    "./dev gpu-kit": "tools/gpu-kit/pack.py",
    "python3 amp-gpu-kit/run.py": "tools/gpu-kit/run.py",
}


@functools.cache
def ask(*command):
    """Return what a program prints, or nothing if it refuses the question."""
    environment = os.environ | {"COLUMNS": "1000"}
    done = subprocess.run(
        command, cwd=ROOT, env=environment, capture_output=True, text=True
    )
    return "" if done.returncode else done.stdout


def ask_benchmark(name):
    """Return a benchmark's help. A process for each would import them all each time."""
    printed = io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["bench", name, "--help"]),
        mock.patch.dict(os.environ, COLUMNS="1000"),
        contextlib.redirect_stdout(printed),
        contextlib.suppress(SystemExit),
    ):
        runpy.run_module("bench", run_name="__main__")
    return printed.getvalue()


def split_commands(script):
    """Return the words of each simple command, less any variables that lead it."""
    script = re.sub(r"(?s)<<-?'?(\w+)'?\n.*?\n\1\b", "", script).replace("\\\n", " ")
    commands = []
    for line in script.splitlines():
        try:
            words = shlex.split(line, comments=True)
        except ValueError:  # A quotation that spans lines.
            words = line.split()
        commands.append([])
        for word in words:
            if word in {"|", "&&", "||", ";"}:
                commands.append([])
            elif commands[-1] or not re.match(r"[A-Z_]+=", word):
                commands[-1].append(word)
    return [words for words in commands if words]


def list_unknown_flags(words, help_text):
    given = [flag[0] for word in words if (flag := FLAG.match(word.strip("[]")))]
    return [flag for flag in given if flag not in FLAG.findall(help_text)]


def list_unknown_words(words, help_text):
    """List unknown flags, and lowercase words that are neither a value nor a choice."""
    choices = [
        word
        for before, word in zip(["", *words], words, strict=False)
        if re.fullmatch(r"[a-z][\w-]*", word) and not before.startswith("-")
    ]
    known = re.findall(r"[\w-]+", help_text)
    return list_unknown_flags(words, help_text) + [c for c in choices if c not in known]


def list_mistakes(words):
    """List the words of a command that name no flag, subcommand or file."""
    missing = [
        word
        for word in words
        if SOURCE_PATH.fullmatch(word) and not any(ROOT.glob(word.rstrip("/")))
    ]
    if words[0] == "./dev" and words[1:2] in (["amp-opt"], ["amp-run"]):
        words = words[1:]
    program, head = words[0].removeprefix("build/bin/"), " ".join(words[:2])
    if program in {"amp-opt", "amp-run"}:
        return missing + list_unknown_flags(words, ask(program, "--help-hidden"))
    if head in SCRIPTS:
        help_text = ask(sys.executable, SCRIPTS[head], "--help")
        return missing + list_unknown_words(words[2:], help_text)
    if head == "./dev bench":
        named = len(words) > 2 and re.fullmatch(r"[a-z]+", words[2])
        help_text = ask_benchmark(words[2] if named else "counts")
        return missing + list_unknown_words(words[2:], help_text)
    if program == "./dev" and len(words) > 1:
        known = re.findall(r"(?m)^  ([a-z][\w-]*)", ask("./dev", "--help"))
        if re.fullmatch(r"[a-z][\w-]*", words[1]) and words[1] not in known:
            return [*missing, words[1]]
    return missing
