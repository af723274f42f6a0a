"""A piper voice, which is published as ONNX."""

import json
import shutil
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from scipy.signal import resample_poly

from bench.arrays import Arrays, open_session, run_session
from bench.models.inputs import SPEECH_RATE
from bench.models.workloads.writing import save, save_sample

REPOSITORY = "rhasspy/piper-voices"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
# "Please close the window.", "Good morning." and a longer one for Whisper.
JUDGING = "plˈiːz klˈoʊz ðə wˈɪndoʊ."
CALIBRATION = "ɡˈʊd mˈɔːɹnɪŋ."
ANNOUNCEMENT = (
    "ðə nˈɛkst tɹˈeɪn tə ðə kˈoʊst lˈiːvz fɹʌm plˈætfɔːɹm fˈɔːɹ ɪn tˈɛn mˈɪnɪts, "
    "ænd stˈɑːps æt ˈɛvɹi vˈɪlɪdʒ əlˈɔŋ ðə ɹˈɪvɚ."
)
VOICE_RATE = 22_050


def encode(phonemes: str) -> Arrays:
    """Piper's inputs, with both kinds of noise off so that runtimes can agree."""
    config = json.loads(Path(hf_hub_download(REPOSITORY, f"{VOICE}.json")).read_text())
    symbols = f"^_{'_'.join(phonemes)}_$"
    ids = [number for each in symbols for number in config["phoneme_id_map"][each]]
    return {
        "input": np.array([ids], np.int64),
        "input_lengths": np.array([len(ids)], np.int64),
        "scales": np.array([0, 1, 0], np.float32),
    }


def speak(phonemes: str) -> NDArray[np.float32]:
    session = open_session(Path(hf_hub_download(REPOSITORY, VOICE)), optimize=False)
    samples = run_session(session, encode(phonemes))["output"].ravel()
    return np.asarray(resample_poly(samples, SPEECH_RATE, VOICE_RATE), np.float32)


def export_piper(folder: Path) -> None:
    shutil.copyfile(hf_hub_download(REPOSITORY, VOICE), folder / "model.onnx")
    save(folder, "calibration", encode(CALIBRATION))
    save_sample(folder, encode(JUDGING))
