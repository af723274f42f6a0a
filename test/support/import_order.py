"""Runs a session and a framework in one fresh process, in a given order."""

import subprocess
import sys
from pathlib import Path

import numpy as np

CLASSIFIER = Path(__file__).parents[2] / "examples/classifier.onnx"
SESSION = """
import amp_opt
session = amp_opt.Session(model, "cpu")
results.append(next(iter(session.run({"image": image}).values())))
"""


def check_order(folder, *steps):
    """Run the steps. Each SESSION among them must give just what amp-run gives."""
    image = np.random.default_rng(0).normal(size=(8, 3, 32, 32)).astype(np.float32)
    np.save(folder / "image.npy", image)
    script = [
        "import sys, numpy as np",
        "model, image, results = sys.argv[1], np.load('image.npy'), []",
        *steps,
        "np.save('got.npy', results)",
    ]
    tool = ["amp-run", "--device=cpu", "--inputs=image.npy", "--output=want.npz"]
    for command in ([sys.executable, "-c", "\n".join(script)], tool):
        done = subprocess.run(
            [*command, CLASSIFIER], cwd=folder, capture_output=True, timeout=600
        )
        assert done.returncode == 0, done.stderr.decode(errors="replace")
    (want,) = np.load(folder / "want.npz").values()
    assert want.std() > 0
    got = np.load(folder / "got.npy")
    np.testing.assert_allclose(got, [want] * steps.count(SESSION), 1e-5, 1e-6)
