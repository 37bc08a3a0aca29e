"""The one description of an agent: in its folder, in a checkpoint and in an exported file."""

import json
from typing import Annotated, Any, Literal

import pydantic
from pydantic import Field

from fw_agents.config.fields import Variant
from fw_agents.networks.layers import Activation
from fw_env import OBSERVATION_LAYOUT
from fw_env.errors import InputError, quote
from fw_env.rules import SIDES, Reward, Side

FORMAT = 5
METADATA_KEY = "freak_wave"  # Under which an export or a dataset describes itself.
WEIGHTS = "weights.safetensors"
_FROM_THE_ORACLE = ("imitation", "perfect", "champion", "adversarial")
# What an agent's `trained` can say about the oracle. An agent that learns from it inherits them.
LEARNT = "learnt_from_oracle"
GIVEN_STARTS = "oracle_may_have_chosen_starts"
File = Literal["weights.safetensors", "network.onnx", "critic/network.onnx"]


class Description(pydantic.BaseModel, strict=True, frozen=True):
    """How to read an agent's tensors, and how it plays. Older formats lack some of the keys.

    Attributes:
        kind: A `NetworkPolicy`, a `ValuePolicy`, or the state of the learner that `settings` make.
        trained: How it came about. Playing does not depend on it.
        settings: The whole config of its run, if it was trained.
        files: Those beside `agent.json`, and `sha256` the checksum of the tensors in them.
    """

    format: int = FORMAT
    observation_version: int = OBSERVATION_LAYOUT.version
    kind: Literal["policy", "value", "learner"] = "policy"
    rules: Variant | None
    sides: Annotated[list[Side], Field(min_length=1, max_length=2)]
    activation: Activation = "relu"
    reward: Reward = "score"
    per_cleaner: float = 0.0
    depth: int = 1
    habit: float = 0.0
    precise: bool = False
    sample: bool = False
    ignores_score: bool = False
    trained: dict[str, Any] = {}
    settings: dict[str, Any] | None = None
    files: Annotated[list[File], Field(max_length=3)] = ["weights.safetensors"]
    sha256: str | None = None

    @property
    def side(self) -> Side | None:
        """The one side that it plays; None for both."""
        return self.sides[0] if len(set(self.sides)) == 1 else None

    def oracle_marks(self) -> set[str]:
        """Which of `LEARNT` and `GIVEN_STARTS` hold for it.

        Since 1.3 a run records them, and before it the names in its config tell.
        """
        settings = self.settings or {}
        names = [self.trained.get("method"), settings.get("opponent"), settings.get("init")]
        starts = settings.get("starts")
        if isinstance(starts, dict):
            names.append(starts.get("kind"))
        is_named = any(str(name).partition(":")[0] in _FROM_THE_ORACLE for name in names)
        marks = {mark for mark in (LEARNT, GIVEN_STARTS) if self.trained.get(mark) is True}
        return marks | {LEARNT} if is_named else marks

    def changed(self, **fields: Any) -> "Description":
        """A copy with these fields, which are not checked."""
        return self.model_copy(update=fields)


UNDESCRIBED = Description(rules=None, sides=list(SIDES))  # A file that another program wrote.


def read_description(text: str, source: str) -> Description:
    """Read the JSON of a description in any format. `source` is what messages call the text."""
    try:
        fields = pydantic.TypeAdapter(dict[str, Any]).validate_json(text)
        version: Any = fields.get("format")
        observation_version = fields.get("observation_version")
        is_old_export = isinstance(fields.get("architecture"), dict)
        if version not in ((1,) if is_old_export else range(1, FORMAT + 1)):
            raise InputError(f"it has format {quote(version)}, which this release does not read")
        if observation_version != OBSERVATION_LAYOUT.version:
            raise InputError(
                f"it takes observation format {quote(observation_version)},"
                f" and this release has {OBSERVATION_LAYOUT.version}"
            )
        if is_old_export:
            fields |= fields.pop("architecture")
        elif version < 3:
            fields |= {"settings": fields.get("config"), "sha256": fields.get("weights_sha256")}
        if version < 4:
            fields["habit"] = 0.0
        if version < 5:
            fields["precise"] = False
        # A damaged key must not pass for a missing one, which has a default.
        required = Description.model_fields if version >= 3 else ["activation"]
        for name in required:
            if name not in fields:
                raise InputError(f"{source} lacks {name}")
        return Description.model_validate_json(json.dumps(fields))
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        raise InputError(": ".join([source, *map(str, first["loc"]), first["msg"]])) from None
