"""Running our Inspect tasks on a chat function, with no provider and no server."""

import inspect_ai
from inspect_ai.model import ModelOutput, ModelUsage, get_model


def model_of(chat):
    def output(messages, tools, tool_choice, config):
        reply = chat([{"role": message.role, "content": message.text} for message in messages])
        result = ModelOutput.from_content("mockllm/model", reply)
        # Without it, the mock downloads a tokenizer to count the tokens.
        result.usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)
        return result

    return get_model("mockllm/model", custom_outputs=output, memoize=False)


def run(task, chat, *, token_limit=None, **options):
    (log,) = inspect_ai.eval(
        task,
        model=model_of(chat),
        task_args=options,
        token_limit=token_limit,
        display="none",
        ctl_server=False,
    )
    assert log.status == "success", log.error
    return log


def means(log):
    return {score.name: score.metrics["mean"].value for score in log.results.scores}
