"""The benchmarks: python tests/benchmarks/run.py --data FOLDER [PART [WORD ...]]"""

import argparse
import importlib
import os
import warnings

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before threads are limited)
from threadpoolctl import threadpool_limits

PARTS = (
    "speed",
    "defaults",
    "baselines",
    "interfaces",
    "commands",
    "scale",
    "reading",
    "search",
    "images",
    "intervals",
    "identity",
    "diagnostics",
    "accuracy",
    "latent",
    "shifts",
    "monitoring",
    "laboratory",
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description="Time calibrant beside its peers, and print Markdown tables."
    )
    parser.add_argument(
        "--data", required=True, help="the folder of the public data sets, such as corn_mp5.csv"
    )
    parser.add_argument("part", nargs="?", choices=PARTS, help="by default, all")
    parser.add_argument("only", nargs="*", help="run only the rows that hold these words")
    parser.add_argument(
        "--released", metavar="PATH", help="an installed `calibrant` of the release, to reuse"
    )
    parser.add_argument("--present", metavar="PATH", help="the same for the present code")
    arguments = parser.parse_intermixed_args()
    os.environ["CALIBRANT_RELEASED"] = arguments.released or ""
    os.environ["CALIBRANT_PRESENT"] = arguments.present or ""
    warnings.simplefilter("ignore")
    for part in [arguments.part] if arguments.part else PARTS:
        module = importlib.import_module(part)
        with threadpool_limits(1):
            module.main(arguments.data, arguments.only)
