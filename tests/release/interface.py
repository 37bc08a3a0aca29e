"""Reads the public interface off the installed package, as plain data."""

import dataclasses
import inspect
import pydoc

import typer.main

import fw_agents
import fw_agents.sb3
import fw_env
from fw_agents.cli import app

PACKAGES = (fw_env, fw_agents, fw_agents.sb3)
# Users get these from a function, so how they are made is not public.
NOT_CONSTRUCTED = ("fw_env.Oracle", "fw_env.State")


def parameters_of(function):
    return {
        name: {
            "kind": parameter.kind.name,
            "default": None if parameter.default is parameter.empty else repr(parameter.default),
        }
        for name, parameter in inspect.signature(function).parameters.items()
    }


def describe(path):
    """The parameters of a function, method or constructor, and None for any other name."""
    found = pydoc.locate(path)
    assert found is not None, f"{path} is gone"
    is_made = dataclasses.is_dataclass(found) or found is fw_env.Batch
    if inspect.isroutine(found) or (is_made and path not in NOT_CONSTRUCTED):
        return parameters_of(found)
    return None


def public_names():
    for package in PACKAGES:
        for name in package.__all__:
            path, found = f"{package.__name__}.{name}", getattr(package, name)
            yield path
            if inspect.isclass(found):
                yield from (f"{path}.{member}" for member in vars(found) if member[0] != "_")


def commands():
    return {
        name: {
            "arguments": [p.name for p in command.params if p.param_type_name == "argument"],
            "flags": {
                flag: {"default": repr(p.default), "required": p.required}
                for p in command.params
                if p.param_type_name == "option"
                for flag in (*p.opts, *p.secondary_opts)
            },
        }
        for name, command in typer.main.get_command(app).commands.items()
    }
