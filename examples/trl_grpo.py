"""TRL: GRPO fine-tunes a language model on puzzles, and the model is graded before and after.

pip install ".[trl]"
python examples/trl_grpo.py --help

Add --no-bf16 if your processor has no bfloat16. After a run, `python benchmarks/language_models.py
RUN` prints the grades from before and after it.
"""

import sys
import time
from pathlib import Path

import torch
import typer
from datasets import Dataset
from transformers import AutoModelForCausalLM, AutoTokenizer, TrainerCallback, set_seed
from trl import GRPOConfig, GRPOTrainer

from fw_agents import text

# A reply whose last remark ends in a letter is unreadable, so this keeps a draft from counting.
CUT_OFF = " cut off"


def grade_model(name: str, file: Path, puzzles: int, hard: bool, max_tokens: int, bf16: bool):
    """Replies are sampled as they are in training, so this grades the policy that GRPO improves."""
    set_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(name)
    dtype = "bfloat16" if bf16 else "float32"
    model = AutoModelForCausalLM.from_pretrained(name, dtype=dtype, device_map="auto")
    sampling = {"do_sample": True, "temperature": 1.0, "top_k": 0, "top_p": 1.0}
    ends = torch.tensor(model.generation_config.eos_token_id or tokenizer.eos_token_id)

    def chat(messages):
        asked = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt"
        ).to(model.device)
        (tokens,) = model.generate(
            **asked, max_new_tokens=max_tokens, repetition_penalty=1.0, **sampling
        ).cpu()
        reply = tokenizer.decode(tokens[asked["input_ids"].shape[1] :], skip_special_tokens=True)
        return reply if tokens[-1] in ends else reply + CUT_OFF

    grade = text.grade(chat, puzzles=puzzles, hard=hard)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(grade.to_json())
    if grade.error:  # After Ctrl-C or an error, `grade` returns what it has.
        sys.exit(f"Grading stopped early: {grade.error}. The replies so far are in {file}.")
    cut_off = sum(reply.text.endswith(CUT_OFF) for reply in grade.replies)
    print(f"{file.stem}: {grade}\n{cut_off} of the unreadable replies were cut off.")


class TimeLimit(TrainerCallback):
    def __init__(self, minutes: float) -> None:
        self.minutes = minutes

    def on_train_begin(self, args, state, control, **kwargs):
        self.start, self.cpu_start = time.monotonic(), time.process_time()

    def on_step_end(self, args, state, control, **kwargs):
        if time.monotonic() - self.start > 60 * self.minutes:
            control.should_training_stop = True

    def on_train_end(self, args, state, control, **kwargs):
        print(f"{state.global_step} steps in {time.process_time() - self.cpu_start:.0f} s of CPU")


def main(
    model: str = "Qwen/Qwen2.5-1.5B-Instruct",
    output: Path = Path("runs/grpo"),
    steps: int = 1000,
    minutes: float = 120,
    generations: int = 8,
    max_tokens: int = 512,
    learning_rate: float = 2e-6,
    test_puzzles: int = 200,
    bf16: bool = True,
    hard: bool = True,
) -> None:
    """Each step samples GENERATIONS replies to one puzzle. STEPS or MINUTES end the training."""
    if output.exists():
        raise typer.BadParameter(f"{output} exists already: choose another --output")
    grade_model(model, output / "before.json", test_puzzles, hard, max_tokens, bf16)
    config = GRPOConfig(
        output_dir=str(output),
        max_steps=steps,
        num_generations=generations,
        per_device_train_batch_size=1,  # One reply at a time needs the least memory.
        gradient_accumulation_steps=generations,
        activation_checkpointing=False,
        max_completion_length=max_tokens,
        mask_truncated_completions=True,  # A reply that was cut off has chosen no move.
        learning_rate=learning_rate,
        lr_scheduler_type="constant",
        use_cpu=not torch.cuda.is_available(),
        bf16=bf16,
        logging_steps=1,
        save_steps=10,
        save_total_limit=1,
    )

    def reward(completions, completion_ids, **columns):
        """Masked replies still enter their group's mean, so one that was cut off must earn 0."""
        pairs = zip(text.reward(completions, **columns), completion_ids, strict=True)
        return [earned if ids[-1] in trainer.eos_token_ids else 0.0 for earned, ids in pairs]

    trainer = GRPOTrainer(
        model=model,
        args=config,
        train_dataset=Dataset.from_list(text.puzzles(steps, split="train", hard=hard)),
        reward_funcs=reward,
        callbacks=[TimeLimit(minutes)],
    )
    trainer.train()
    trainer.save_model()
    trainer.save_state()
    grade_model(str(output), output / "after.json", test_puzzles, hard, max_tokens, bf16)


if __name__ == "__main__":
    typer.run(main)
