"""What importing the package costs, and how it finds its native half."""

import os
import shutil
import sys
from pathlib import Path

import amp_opt
import pytest
from harness import tool

BUILD = Path(os.environ["AMP_BUILD_DIR"])
USE = "import amp_opt, sys; print(amp_opt.check(sys.argv[1]).status)"


def test_adapters_are_imported_only_when_asked_for(tmp_path):
    package = shutil.copytree(Path(amp_opt.__file__).parent, tmp_path / "amp_opt")
    (package / "tensorflow").mkdir(exist_ok=True)
    (package / "tensorflow/__init__.py").write_text("print('adapter')")
    for framework in ("tensorflow", "torch"):
        (tmp_path / f"{framework}.py").write_text("print('framework')")
    script = "import amp_opt; print('package'); amp_opt.tensorflow"
    done = tool(sys.executable, "-c", script, cwd=tmp_path)
    assert done.stdout.split() == ["package", "adapter"]
    with pytest.raises(AttributeError, match="no attribute 'jax'"):
        _ = amp_opt.jax


@pytest.mark.parametrize("place", ["package", "variable", "tree", "path", "nowhere"])
def test_the_tools_are_found(mlp, tmp_path, place):
    package = tmp_path / "python/amp_opt"
    shutil.copytree(Path(amp_opt.__file__).parent, package)
    env = {"PYTHONPATH": str(package.parent), "PATH": str(tmp_path / "bin")}
    if place == "package":
        for folder in ("bin", "lib"):
            (package / folder).symlink_to(BUILD / folder)
    elif place == "variable":
        env["AMP_BUILD_DIR"] = str(BUILD)
    elif place == "tree":
        (tmp_path / "CMakeLists.txt").touch()
        (tmp_path / "build").symlink_to(BUILD)
    elif place == "path":
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin/amp-opt").symlink_to(BUILD / "bin/amp-opt")
    done = tool(sys.executable, "-c", USE, mlp, env=env, status=place == "nowhere")
    if place == "nowhere":
        assert "cannot find amp-opt" in done.stderr and "AMP_BUILD_DIR" in done.stderr
    else:
        assert done.stdout == "ok\n"
