"""Decoders that take and give their cache of keys and values."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers as hf
from torch import Tensor

from bench.arrays import Arrays, open_session, run_session
from bench.models.inputs import CALIBRATION, JUDGING, SPEECH_RATE
from bench.models.workloads import voice
from bench.models.workloads.stepping import decode
from bench.models.workloads.writing import check_against_pytorch, save, trace

LLAMA_LAYERS = 4


def name_cache(prefix: str, layers: int) -> list[str]:
    return [f"{prefix}.{i}.{part}" for i in range(layers) for part in ("key", "value")]


def fill_cache(tensors: tuple[Tensor, ...]) -> Any:
    cache = hf.DynamicCache()
    for layer, pair in enumerate(zip(tensors[::2], tensors[1::2], strict=True)):
        cache.update(*pair, layer)
    return cache


class Step(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """Takes tokens, their positions, the past, and Whisper's cache of its audio."""

    def __init__(self, model: Any, layers: int) -> None:
        super().__init__()
        self.model, self.layers = model, layers

    def forward(
        self, tokens: Tensor, positions: Tensor, *caches: Tensor
    ) -> tuple[Tensor, ...]:
        past, audio = caches[: 2 * self.layers], caches[2 * self.layers :]
        own = fill_cache(past)
        # The library's own mask would be traced for the example's lengths alone.
        seen = torch.arange(past[0].shape[2] + tokens.shape[1])
        hidden = seen > positions[:, None, :, None]
        mask = hidden.float() * torch.finfo(torch.float32).min
        given = {"input_ids": tokens, "position_ids": positions, "attention_mask": mask}
        if audio:
            cache = hf.EncoderDecoderCache(own, fill_cache(audio))
            # The states themselves are not read, once their keys are cached.
            states = torch.zeros(1, audio[0].shape[2], self.model.config.d_model)
            result = self.model.model.decoder(
                **given, cache=cache, encoder_hidden_states=states
            )
            logits = self.model.proj_out(result.last_hidden_state)
        else:
            logits = self.model(**given, cache=own).logits
        return logits, *(t for layer in own.layers for t in (layer.keys, layer.values))


def start(tokens: list[int], layers: int, heads: int, width: int) -> Arrays:
    empty = np.zeros((1, heads, 0, width), np.float32)
    return {
        "input_ids": np.array([tokens], np.int64),
        "position_ids": np.arange(len(tokens), dtype=np.int64)[None],
        **dict.fromkeys(name_cache("past", layers), empty),
    }


def write(folder: Path, step: Step, calibration: Arrays, judging: Arrays) -> None:
    past, present = name_cache("past", step.layers), name_cache("present", step.layers)
    axes = {name: {1: "new"} for name in ("input_ids", "position_ids", "logits")}
    axes |= {name: {2: "past"} for name in past} | {n: {2: "all"} for n in present}
    example = calibration | {"position_ids": calibration["position_ids"] + 2}
    example |= {n: np.pad(example[n], [(0, 0), (0, 0), (0, 2), (0, 0)]) for n in past}
    trace(step, example, ["logits", *present], folder, axes)

    run = partial(run_session, open_session(folder / "model.onnx", optimize=False))
    save(folder, "calibration", calibration)
    steps = list(decode(run, judging))
    for feeds, outputs in (steps[0], steps[-1]):
        check_against_pytorch(step, feeds, outputs)
    save(folder, "samples", judging)
    logits = np.stack([outputs["logits"][0, -1] for _, outputs in steps])
    save(folder, "expected", steps[-1][1] | {"logits": logits})


def export_llama(folder: Path) -> None:
    source = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = hf.AutoModelForCausalLM.from_pretrained(
        source,
        dtype=torch.float32,
        attn_implementation="eager",
        num_hidden_layers=LLAMA_LAYERS,
    )
    tokenizer, config = hf.AutoTokenizer.from_pretrained(source), model.config
    sizes = (LLAMA_LAYERS, config.num_key_value_heads, config.head_dim)
    calibration, judging = (
        start(tokenizer(material.texts[0][-1]).input_ids, *sizes)
        for material in (CALIBRATION, JUDGING)
    )
    write(folder, Step(model, LLAMA_LAYERS), calibration, judging)


def export_whisper(folder: Path) -> None:
    source = "openai/whisper-tiny"
    model = hf.WhisperForConditionalGeneration.from_pretrained(
        source, attn_implementation="eager"
    )
    extract = hf.AutoFeatureExtractor.from_pretrained(source)
    config = model.config
    layers, heads = config.decoder_layers, config.decoder_attention_heads
    prompt = hf.AutoTokenizer.from_pretrained(source).convert_tokens_to_ids(
        ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
    )

    def listen(phonemes: str) -> Arrays:
        options = {"sampling_rate": SPEECH_RATE, "return_tensors": "pt"}
        features = extract(voice.speak(phonemes), **options)
        with torch.no_grad():
            result = model(**features, decoder_input_ids=torch.tensor([prompt]))
        cache = result.past_key_values.cross_attention_cache
        audio = [
            t.contiguous().numpy() for c in cache.layers for t in (c.keys, c.values)
        ]
        first = start(prompt, layers, heads, config.d_model // heads)
        return first | dict(zip(name_cache("audio", layers), audio, strict=True))

    calibration, judging = listen(voice.CALIBRATION), listen(voice.ANNOUNCEMENT)
    write(folder, Step(model, layers), calibration, judging)
