"""Loads each pretrained network, and prepares batches as its own library does."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import timm
import torch
import transformers as hf
from torch import Tensor

from bench.models.inputs import SPEECH_RATE, Material, load_photograph, speak

Batch = dict[str, Tensor]
TOKEN_AXES = {0: "batch", 1: "length"}


@dataclass(frozen=True)
class Network:
    module: Any
    call: Callable[..., tuple[Tensor, ...]]  # takes the inputs by name
    axes: dict[str, dict[int, str]]  # each input's dynamic axes
    outputs: list[str]
    prepare: Callable[[Material], list[Batch]]


def load_plain(
    module: Any,
    axes: dict[str, dict[int, str]],
    outputs: list[str],
    prepare: Callable[[Material], list[Batch]],
) -> Network:
    """Describe a Transformers model whose outputs are fields of its result."""

    def call(**inputs: Tensor) -> tuple[Tensor, ...]:
        result = module(**inputs)
        return tuple(result[name] for name in outputs)

    return Network(module, call, axes, outputs, prepare)


def tokenize(tokenizer: Any, texts: list[str], **options: object) -> Batch:
    return dict(tokenizer(texts, padding=True, return_tensors="pt", **options))


def load_text_encoder(source: str, outputs: list[str]) -> Network:
    tokenizer = hf.AutoTokenizer.from_pretrained(source)
    names = ["input_ids", "attention_mask", "token_type_ids"]
    return load_plain(
        hf.AutoModel.from_pretrained(source),
        dict.fromkeys(names, TOKEN_AXES),
        outputs,
        lambda material: [
            tokenize(tokenizer, texts, return_token_type_ids=True)
            for texts in material.texts
        ],
    )


def load_minilm(source: str) -> Network:
    return load_text_encoder(source, ["last_hidden_state"])


def load_bert(source: str) -> Network:
    return load_text_encoder(source, ["last_hidden_state", "pooler_output"])


def load_gpt2(source: str) -> Network:
    tokenizer = hf.AutoTokenizer.from_pretrained(source, pad_token="<|endoftext|>")
    # PyTorch's fused attention and its export disagree on rows that are all masked.
    options = {"use_cache": False, "attn_implementation": "eager"}
    return load_plain(
        hf.AutoModelForCausalLM.from_pretrained(source, **options),
        dict.fromkeys(["input_ids", "attention_mask"], TOKEN_AXES),
        ["logits"],
        # Generation pads on the left, which masks whole rows of the scores.
        lambda material: [
            tokenize(tokenizer, texts, padding_side=side)
            for texts, side in zip(material.texts, ["right", "left"], strict=True)
        ],
    )


def process_photographs(
    source: str, **options: object
) -> Callable[[Material], list[Batch]]:
    processor = hf.AutoImageProcessor.from_pretrained(source, **options)
    return lambda material: [
        dict(processor(list(map(load_photograph, names)), return_tensors="pt"))
        for names in material.photographs
    ]


def load_vit(source: str) -> Network:
    return load_plain(
        hf.AutoModelForImageClassification.from_pretrained(source),
        {"pixel_values": {0: "batch"}},
        ["logits"],
        process_photographs(source),
    )


def load_detr(source: str) -> Network:
    return load_plain(
        hf.AutoModelForObjectDetection.from_pretrained(source),
        {
            "pixel_values": {0: "batch", 2: "height", 3: "width"},
            "pixel_mask": {0: "batch", 1: "height", 2: "width"},
        },
        ["logits", "pred_boxes"],
        # Half the usual size, for a quarter of the time.
        process_photographs(source, size={"shortest_edge": 400, "longest_edge": 666}),
    )


def load_resnet(source: str) -> Network:
    module = timm.create_model(f"hf_hub:{source}", pretrained=True)
    transform = timm.data.create_transform(
        **timm.data.resolve_model_data_config(module)
    )
    return Network(
        module,
        lambda image: (module(image),),
        {"image": {0: "batch", 2: "height", 3: "width"}},
        ["logits"],
        lambda material: [
            {"image": torch.stack([transform(load_photograph(n)) for n in names])}
            for names in material.photographs
        ],
    )


def load_whisper_encoder(source: str) -> Network:
    extract = hf.AutoFeatureExtractor.from_pretrained(source)
    options = {"sampling_rate": SPEECH_RATE, "return_tensors": "pt"}
    return load_plain(
        hf.AutoModel.from_pretrained(source).encoder,
        {"input_features": {0: "batch"}},
        ["last_hidden_state"],
        lambda material: [
            dict(extract(list(map(speak, sentences)), **options))
            for sentences in material.sentences
        ],
    )


def load_t5_encoder(source: str) -> Network:
    tokenizer = hf.AutoTokenizer.from_pretrained(source)
    return load_plain(
        hf.AutoModelForTextEncoding.from_pretrained(source),
        dict.fromkeys(["input_ids", "attention_mask"], TOKEN_AXES),
        ["last_hidden_state"],
        lambda material: [
            tokenize(tokenizer, [prompt for prompt, _ in tasks])
            for tasks in material.tasks
        ],
    )


def load_t5_decoder(source: str) -> Network:
    """One step with no cache, from the encoder's states and the tokens so far."""
    tokenizer = hf.AutoTokenizer.from_pretrained(source)
    module = hf.AutoModelForSeq2SeqLM.from_pretrained(source, use_cache=False)

    def call(
        input_ids: Tensor, encoder_hidden_states: Tensor, encoder_attention_mask: Tensor
    ) -> tuple[Tensor, ...]:
        result = module(
            decoder_input_ids=input_ids,
            encoder_outputs=(encoder_hidden_states,),
            attention_mask=encoder_attention_mask,
        )
        return (result.logits,)

    def prepare(tasks: list[tuple[str, str]]) -> Batch:
        prompts = tokenize(tokenizer, [prompt for prompt, _ in tasks])
        start = module.config.decoder_start_token_id
        answers = [[start, *tokenizer(answer).input_ids[:-1]] for _, answer in tasks]
        done = min(map(len, answers))
        return {
            "input_ids": torch.tensor([answer[:done] for answer in answers]),
            "encoder_hidden_states": module.encoder(**prompts).last_hidden_state,
            "encoder_attention_mask": prompts["attention_mask"],
        }

    return Network(
        module,
        call,
        {
            "input_ids": {0: "batch", 1: "steps"},
            "encoder_hidden_states": TOKEN_AXES,
            "encoder_attention_mask": TOKEN_AXES,
        },
        ["logits"],
        lambda material: list(map(prepare, material.tasks)),
    )


LOADERS = {
    "minilm": load_minilm,
    "bert": load_bert,
    "gpt2": load_gpt2,
    "vit": load_vit,
    "resnet50": load_resnet,
    "detr": load_detr,
    "whisper-encoder": load_whisper_encoder,
    "t5-encoder": load_t5_encoder,
    "t5-decoder": load_t5_decoder,
}
