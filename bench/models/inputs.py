"""Text, photographs and speech. What calibrates a model never judges it."""

import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.io import wavfile
from scipy.signal import resample_poly

from bench.cache import BenchError

SPEECH_RATE = 16_000


@dataclass(frozen=True)
class Material:
    """Batches of each kind of input. The members of a batch differ in size."""

    texts: list[list[str]]
    tasks: list[list[tuple[str, str]]]  # a prompt, and the start of its answer
    photographs: list[list[str]]
    sentences: list[list[str]]


JUDGING = Material(
    texts=[
        [
            "The ferry left at 6:40, twenty minutes late, because fog had closed the "
            "harbour and the pilot would not sail until he could see the far light.",
            "This one is short, and so is padded.",
            "Why does bread go stale faster in the fridge than on the table?",
        ],
        [
            "Invoice 2291 lists 14 steel hinges at $3.75 each; please pay by March 9.",
            "No, thanks!",
        ],
    ],
    tasks=[
        [
            (
                "Summarize: The council met on Tuesday to discuss the old bridge. "
                "Engineers said that repairs would cost more than a new one, and "
                "after three hours the members voted to replace it next spring.",
                "The council voted to replace the bridge",
            ),
            ("Translate to German: The kitchen is cold.", "Die Küche ist kalt."),
            ("Answer the question: what do bees make?", "Bees make honey and wax"),
        ],
        [
            ("Is this review positive? I would never eat there again.", ""),
            ("What is 12 plus 30?", ""),
        ],
    ],
    photographs=[["chelsea.png", "astronaut.png"]],
    sentences=[
        [
            "The next train to the coast leaves from platform four in ten minutes, "
            "and stops at every village along the river.",
            "Please close the window.",
        ]
    ],
)

CALIBRATION = Material(
    texts=[
        [
            "Our neighbour keeps two goats, which ate the roses in June and most of "
            "the hedge by August, though she insists that they are well behaved.",
            "Turn left after the second bakery.",
        ],
        ["How deep is the lake?", "Version 3.1 fixes a crash when the disk is full."],
    ],
    tasks=[
        [
            (
                "Write a title for this story: A lighthouse keeper finds a box of "
                "letters under the stairs, and spends the winter delivering them to "
                "the grandchildren of the people they were meant for.",
                "The Keeper of the Lost Letters",
            ),
            ("Translate to French: I have lost my keys.", "J'ai perdu mes clés."),
        ],
        [
            ("Which is heavier, a horse or a cat? Explain why.", ""),
            ("Name a yellow fruit.", ""),
        ],
    ],
    photographs=[["coffee.png", "ihc.png"]],
    sentences=[["Tomorrow will be windy, with showers in the north.", "Good morning."]],
)


def load_photograph(name: str) -> Image.Image:
    """Read one of the images that scikit-image ships."""
    with Image.open(str(files("skimage.data") / name)) as image:
        return image.convert("RGB")


def speak(sentence: str) -> NDArray[np.float32]:
    """Synthesise speech, as samples from -1 to 1."""
    if not shutil.which("espeak-ng"):
        raise BenchError(
            "Whisper's inputs are spoken by espeak-ng, which is not on PATH; "
            "on Debian and Ubuntu, run 'apt-get install espeak-ng'"
        )
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "speech.wav")
        subprocess.run(["espeak-ng", "-w", path, sentence], check=True)
        rate, samples = wavfile.read(path)
    return np.asarray(resample_poly(samples / 2**15, SPEECH_RATE, rate), np.float32)
