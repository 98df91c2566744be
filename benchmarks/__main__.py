import argparse
import os
import platform
import warnings
from importlib import import_module

import psutil
from threadpoolctl import threadpool_info

from logitd.core.data.partitions import use_threads

GROUPS = (
    "fits",
    "estimators",
    "shapes",
    "columns",
    "certificates",
    "training",
    "serving",
    "ledger",
    "fleet",
    "features",
    "sources",
    "library",
)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks")
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)}")
    groups = parser.parse_args().groups or GROUPS
    if unknown := set(groups) - set(GROUPS):
        parser.error(f"no such group: {', '.join(unknown)}")
    # Peers warn of the loose tolerances that are tried for them.
    warnings.simplefilter("ignore")
    use_threads(os.cpu_count() or 1)
    kernels = {library.get("architecture") for library in threadpool_info()} - {None}
    memory = psutil.virtual_memory().total / 2**30
    print(f"{os.cpu_count()} cores, {memory:.0f} GiB, {platform.machine()}, BLAS for {kernels}")
    for group in groups:
        print(f"\n### {group}\n")
        import_module(f"benchmarks.{group}").run()


if __name__ == "__main__":
    main()
