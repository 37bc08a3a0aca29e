"""Common slips get a hint that leads to the fix."""

import shutil

import numpy as np
import pytest

import fw_env
from fw_env import Batch, Rules, StateArray
from fw_env.policy import ask
from fw_env.specs import load
from support import DATA, lowest

STATES = StateArray.initial(3, opening_moves=8)


class TensorWithGradients:
    """As torch's, which these tests run without."""

    requires_grad = True

    def __array__(self, *_, **__):
        raise RuntimeError("Can't call numpy() on Tensor that requires grad")


def test_a_tensor_with_gradients():
    with pytest.raises(fw_env.FreakWaveError, match=r"answer is a tensor with.*torch\.no_grad"):
        ask(lambda observations, masks: TensorWithGradients(), STATES)
    with pytest.raises(fw_env.FreakWaveError, match="detach"):
        Batch(3).step(TensorWithGradients())


def test_logits_in_place_of_actions():
    with pytest.raises(ValueError, match="one legal action in each row"):
        ask(lambda observations, masks: np.zeros(masks.shape), STATES)


def test_a_policy_written_for_one_observation():
    def policy(observation, mask):
        return mask.argmax()

    def looping(observation, mask):
        return next(action for action in range(7) if mask[action])

    with pytest.raises(ValueError, match="takes a batch") as caught:
        ask(policy, STATES)
    mended = eval(str(caught.value).partition("write ")[2], {"policy": policy})
    assert np.array_equal(ask(mended, STATES), ask(lowest, STATES))
    with pytest.raises(ValueError, match="ambiguous") as caught:
        ask(looping, STATES)
    assert "[3, 84] and [3, 7]: a policy takes a batch" in caught.value.__notes__[0]
    with pytest.raises(ValueError, match=r"takes \(observation\), but a policy takes a batch"):
        load(lambda observation: 0)


@pytest.mark.parametrize(
    ("spec", "hint"),
    [
        ("policy.py:act", "unknown attribute of policy.py: 'act'"),
        ("mine/policy.py:act", "no such file or folder: 'mine/policy.py'"),
        ("policy.py", "as in 'policy.py:policy'"),
    ],
)
def test_a_python_file_as_a_spec(spec, hint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "policy.py").touch()
    with pytest.raises(ValueError, match=hint):
        load(spec)


@pytest.mark.parametrize("spec", ["~/run", "~/run:sample=true"])
def test_a_path_can_start_from_home(spec, tmp_path, monkeypatch):
    shutil.copytree(DATA / "formats" / "run-v1", tmp_path / "run")
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    assert load(spec, side="waves").rules == Rules(cleaners=3)


@pytest.mark.parametrize("use", [fw_env.solve, fw_env.State.initial, lambda rules: Batch(1, rules)])
def test_rules_given_as_a_dict(use):
    with pytest.raises(ValueError, match=r"write fw_env\.Rules\(\*\*rules\)"):
        use({"cleaners": 3})
