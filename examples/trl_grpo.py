"""TRL: GRPO fine-tunes a language model on puzzles, and the model is graded before and after.

pip install ".[trl]"
python examples/trl_grpo.py --help
"""

import time
from pathlib import Path

import torch
import typer
from datasets import Dataset
from transformers import TrainerCallback, pipeline, set_seed
from trl import GRPOConfig, GRPOTrainer

from fw_agents import text


def grade_model(model: str, puzzles: int, max_tokens: int, bf16: bool):
    """Replies are sampled as they are in training, so this grades the policy that GRPO improves."""
    set_seed(0)
    generate = pipeline("text-generation", model, dtype="bfloat16" if bf16 else "float32")
    sampling = {"do_sample": True, "temperature": 1.0, "top_k": 0, "top_p": 1.0}

    def chat(messages):
        (output,) = generate(
            messages, max_new_tokens=max_tokens, repetition_penalty=1.0, **sampling
        )
        return output["generated_text"][-1]["content"]

    return text.grade(chat, puzzles=puzzles)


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
) -> None:
    """Each step samples GENERATIONS replies to one puzzle. STEPS or MINUTES end the training."""
    if output.exists():
        raise typer.BadParameter(f"{output} exists already: choose another --output")
    before = grade_model(model, test_puzzles, max_tokens, bf16)
    config = GRPOConfig(
        output_dir=str(output),
        max_steps=steps,
        num_generations=generations,
        per_device_train_batch_size=1,  # One reply at a time needs the least memory.
        gradient_accumulation_steps=generations,
        activation_checkpointing=False,
        max_completion_length=max_tokens,
        learning_rate=learning_rate,
        lr_scheduler_type="constant",
        use_cpu=not torch.cuda.is_available(),
        bf16=bf16,
        logging_steps=1,
        save_steps=10,
        save_total_limit=1,
    )
    trainer = GRPOTrainer(
        model=model,
        args=config,
        train_dataset=Dataset.from_list(text.puzzles(steps, split="train")),
        reward_funcs=text.reward,
        callbacks=[TimeLimit(minutes)],
    )
    trainer.train()
    trainer.save_model()
    trainer.save_state()
    after = grade_model(str(output), test_puzzles, max_tokens, bf16)
    for name, grade in (("before", before), ("after", after)):
        (output / f"{name}.json").write_text(grade.to_json())
        print(name, grade)


if __name__ == "__main__":
    typer.run(main)
