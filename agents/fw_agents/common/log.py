"""The one logger, whose name users configure."""

import logging

log = logging.getLogger("fw_agents")
