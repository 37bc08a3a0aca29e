"""`python train.py [configs/NAME.yaml] [key=value ...]` is `freakwave train`."""

import sys

if __name__ == "__main__":
    try:
        from fw_agents.cli import main
    except ModuleNotFoundError:
        sys.exit("Freak Wave is not installed here: run `make train`, which sets everything up.")
    sys.exit(main(["train", *sys.argv[1:]]))
