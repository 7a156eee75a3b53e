import argparse
import json
import sys

from tests.faults.run import fault_run

parser = argparse.ArgumentParser(prog="python -m tests.faults", description="The fault run.")
parser.add_argument("--faults", type=int, default=300)
parser.add_argument("--seed", type=int, default=1, help="fixes the order of the faults, though not their timing")
options = parser.parse_args()
figures = fault_run(options.faults, options.seed, lambda line: print(line, flush=True))
print(json.dumps(figures, indent=2))
if figures["slowest_503_s"] > 3:
    sys.exit("With the database away, a 503 took more than 3 s.")
print("Every promise held.")
