"""A framework that is missing, too old or changed gets one line, as a newer does."""

import os
import sys
from pathlib import Path

import amp_opt
import pytest
from amp_opt._versions import PYTORCH, TENSORFLOW, Framework
from harness import tool

ROOT = Path(__file__).parents[2]
each_framework = pytest.mark.parametrize(
    "framework", [PYTORCH, TENSORFLOW], ids=lambda framework: framework.module
)
IMPORT = """
import sys
try:
    import amp_opt.{}
except ImportError as error:
    assert not error.__cause__ and (error.__suppress_context__ or not error.__context__)
    sys.exit(f"{{type(error).__name__}}: {{error}}")
"""


def fail(folder, *arguments):
    """Run Python with the packages in `folder`, and return the lines of its failure."""
    path = os.pathsep.join([str(folder), str(ROOT / "python")])
    done = tool(sys.executable, *arguments, env={"PYTHONPATH": path}, status=1)
    return done.stderr.splitlines()


def make_package(folder, name, text):
    (folder / name).mkdir()
    (folder / name / "__init__.py").write_text(text)


def supports(framework):
    return (
        f"amp_opt supports {framework.title} {framework.oldest} to {framework.newest}"
    )


@each_framework
@pytest.mark.parametrize("has_folder", [False, True])
def test_a_missing_framework(framework, has_folder, tmp_path):
    if has_folder:
        (tmp_path / framework.module).mkdir()
    (line,) = fail(tmp_path, "-c", IMPORT.format(framework.module))
    missing = f"{framework.title} is not installed"
    assert line == f"ModuleNotFoundError: {missing}; {supports(framework)}"


@each_framework
def test_one_that_is_too_old(framework, tmp_path):
    make_package(tmp_path, framework.module, "__version__ = '2.9.1+cu128'")
    assert fail(tmp_path, "-c", IMPORT.format(framework.module)) == [
        f"VersionError: {framework.title} 2.9.1+cu128 is too old; {supports(framework)}"
    ]


@each_framework
def test_one_whose_private_parts_have_moved(framework, tmp_path):
    make_package(tmp_path, framework.module, f"__version__ = '{framework.newest}.0'")
    (line,) = fail(tmp_path, "-c", IMPORT.format(framework.module))
    assert line.startswith(
        f"VersionError: {framework.title} {framework.newest}.0 lacks"
    )
    assert line.endswith(supports(framework)) and str(tmp_path) not in line


def test_a_program_under_a_tensorflow_that_is_too_old(tmp_path):
    make_package(tmp_path, "tensorflow", "__version__ = '1.15.5'")
    (tmp_path / "train.py").write_text("import tensorflow")
    assert fail(tmp_path, "-m", "amp_opt", tmp_path / "train.py") == [
        f"amp_opt: TensorFlow 1.15.5 is too old; {supports(TENSORFLOW)}"
    ]


def test_a_framework_that_fails_to_import_keeps_its_own_error(tmp_path):
    make_package(tmp_path, "torch", "import absent")
    (line,) = fail(tmp_path, "-c", IMPORT.format("torch"))
    assert line == "ModuleNotFoundError: No module named 'absent'"


@pytest.mark.parametrize(
    ("version", "is_newer"),
    [("1.9.0rc1", False), ("1.10.7", False), ("1.11.0.dev1", True), ("2.0", True)],
)
def test_a_newer_one_is_said_once_and_used(version, is_newer, monkeypatch, caplog):
    monkeypatch.setattr(amp_opt, "__version__", version, raising=False)
    for _ in range(2):
        Framework("Some", "amp_opt", "1.9", "1.10").require()
    line = f"amp_opt: Some {version} is untested; amp_opt supports Some 1.9 to 1.10"
    assert caplog.messages == [line] * is_newer


@pytest.mark.parametrize(
    ("file", "package", "version"),
    [
        ("oldest", "torch", PYTORCH.oldest),
        ("oldest", "tensorflow-cpu", TENSORFLOW.oldest),
        ("frameworks", "torch", PYTORCH.newest),
        ("tensorflow", "tensorflow-cpu", TENSORFLOW.newest),
    ],
)
def test_the_ends_of_each_range_are_what_the_tests_install(file, package, version):
    lines = (ROOT / f"requirements-{file}.txt").read_text().splitlines()
    assert f"{package}=={version}.*" in lines


def test_the_readme_states_the_ranges():
    readme = (Path(__file__).parents[2] / "README.md").read_text()
    for framework in (PYTORCH, TENSORFLOW):
        (row,) = [
            x for x in readme.split("\n") if x.startswith(f"| {framework.title},")
        ]
        ends = [cell.split(",")[0].strip() for cell in row.split("|")[2:4]]
        assert ends == [framework.oldest, framework.newest]
