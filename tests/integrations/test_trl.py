import json
import runpy
from pathlib import Path

import datasets
import pytest
import torch
import typer
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from fw_agents import text
from fw_env import Rules
from support import ROOT

# Whole replies are single tokens, so that a random model is sometimes right.
WORDS = ["<end>", "<unknown>", "Answer:000", "Answer:123", "Answer:999", *(f"hm{n}" for n in "abc")]


@pytest.fixture(autouse=True)
def no_usage_reports(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr("datasets.config.HF_UPDATE_DOWNLOAD_COUNTS", False)


def save_tiny_model(folder):
    """A real model takes half a minute a step on one core, and this one needs no download."""
    words = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, "<unknown>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=words, eos_token="<end>")
    tokenizer.pad_token = "<end>"
    tokenizer.chat_template = "{% for message in messages %}{{ message.content }} {% endfor %}"
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    tokens = {"vocab_size": len(WORDS), "bos_token_id": None, "eos_token_id": 0}
    LlamaForCausalLM(LlamaConfig(**sizes, **tokens, num_attention_heads=1)).save_pretrained(folder)


def test_grpo_teaches_a_model_to_answer():
    save_tiny_model("tiny")
    main = runpy.run_path(str(ROOT / "examples" / "trl_grpo.py"))["main"]
    main("tiny", steps=20, max_tokens=1, learning_rate=0.02, test_puzzles=40, bf16=False)
    before, after, state = (
        json.loads(Path(f"runs/grpo/{name}.json").read_text())
        for name in ("before", "after", "trainer_state")
    )
    assert state["global_step"] == 20
    assert after["unreadable"]["high"] < before["unreadable"]["low"]
    assert after["optimal"]["mean"] > before["optimal"]["mean"]
    with pytest.raises(typer.BadParameter, match="exists already"):
        main("tiny")


def test_datasets_opens_what_the_command_writes(freakwave):
    options = ("--format", "puzzles", "--rows", 20, "--rule", "cleaners=4")
    assert freakwave("dataset", "p", *options)[0] == 0
    splits = datasets.load_dataset("p", cache_dir="cache")
    assert splits["train"].to_list() == text.puzzles(18, split="train", rules=Rules(cleaners=4))
    assert splits["test"].to_list() == text.puzzles(2, rules=Rules(cleaners=4))
