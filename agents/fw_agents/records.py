"""The base of every result."""

import json
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

FORMAT = 1


@dataclass(frozen=True)
class Record:
    """A frozen result. Its JSON names its `kind` and has a `version`."""

    kind: ClassVar[str]

    def to_dict(self) -> dict[str, Any]:
        return {"version": FORMAT, "kind": self.kind, **asdict(self)}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)
