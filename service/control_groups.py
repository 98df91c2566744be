"""The limits of a container or a systemd unit. Libraries report the host's sizes instead."""

from pathlib import Path, PurePath


def core_limits(root: Path = Path("/")) -> list[float]:
    quotas = [_numbers(folder / "cpu.max") for folder in _folders(root, "")] + [
        _numbers(folder / "cpu.cfs_quota_us") + _numbers(folder / "cpu.cfs_period_us")
        for folder in _folders(root, "cpu")
    ]
    return [quota[0] / quota[1] for quota in quotas if len(quota) == 2]


def memory_limits(root: Path = Path("/")) -> list[int]:
    files = [folder / "memory.max" for folder in _folders(root, "")]
    files += [folder / "memory.limit_in_bytes" for folder in _folders(root, "memory")]
    return [limit for file in files for limit in _numbers(file)]


def _folders(root: Path, controller: str) -> list[Path]:
    """This process's group, and those above it. Version 2 has one tree, with no name."""
    folders = []
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            own = PurePath(path.lstrip("/"))
            folders += [root / "sys/fs/cgroup" / controller / each for each in (own, *own.parents)]
    return folders


def _numbers(file: Path) -> list[int]:
    """`max` and -1 stand for no limit, and are left out."""
    return [int(word) for word in _text(file).split() if word.isdigit()]


def _text(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:
        return ""
