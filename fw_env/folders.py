"""Where we keep what can be computed again."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    override = os.environ.get("FW_CACHE_DIR")
    if override:
        return Path(override).expanduser().absolute()
    return platformdirs.user_cache_path("freak-wave", appauthor=False)
