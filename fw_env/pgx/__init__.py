"""The game as a Pgx environment: pure JAX functions, for `jit`, `vmap` and `scan`."""

from fw_env.errors import import_extra

import_extra("pgx", "pgx")

from fw_env.pgx.env import from_states, make, to_states  # noqa: E402

__all__ = ["from_states", "make", "to_states"]
