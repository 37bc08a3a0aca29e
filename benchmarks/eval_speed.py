"""How long `freakwave eval` takes by the clock.

Each timing is of the whole command in a new process, with the table, the kernels and the fixed
suite already in the cache.
"""

import argparse
import subprocess
import sys

from measuring import markdown, timed

COMMAND = "import sys; from fw_agents.cli import main; sys.exit(main(sys.argv[1:]))"
WARMING = ["--games", "10", "--width", "250"]  # The least that needs every kernel.


def seconds(*words: str) -> float:
    command = [sys.executable, "-c", COMMAND, "eval", *words]
    return timed(lambda: subprocess.run(command, stdout=subprocess.DEVNULL, check=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("specs", nargs="*", default=["baseline-ppo-2", "grandmaster"])
    rows = []
    for spec in parser.parse_args().specs:
        seconds(spec, *WARMING)
        rows.append([spec, f"{seconds(spec):.1f}"])
    print(markdown(["policy", "seconds"], rows))


if __name__ == "__main__":
    main()
