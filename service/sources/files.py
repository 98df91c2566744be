"""Find the Parquet files that a `source` names, below the data root."""

from pathlib import Path, PurePath

from logitd.core.errors import InputError, quoted

# These formats keep replaced and deleted rows in their folder, and list the live files elsewhere.
_TABLE_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


def find_files(root: Path, source: str) -> list[Path]:
    """The files that a path, folder or glob names. Links are followed only within the root."""
    outside = InputError("`source` must stay below the data root, links included", "source")
    pattern = PurePath(source)
    if pattern.is_absolute() or ".." in pattern.parts or "\0" in source:
        raise outside
    try:
        matches = [root / pattern] if (root / pattern).exists() else list(root.glob(source))
        if not all(path.resolve().is_relative_to(root) for path in [root / pattern, *matches]):
            raise outside
        files = {file for path in matches for file in _parquet_in(path)}
        files = {file for file in files if not _is_hidden(file.relative_to(root), pattern)}
        if not all(file.resolve().is_relative_to(root) for file in files):
            raise outside
    except OSError, ValueError, RuntimeError:
        files = set()
    if not files:
        raise InputError(f"no Parquet file below the data root matches {quoted(source)}", "source")
    _refuse_table_formats(root, files)
    return sorted(files)


def _parquet_in(path: Path) -> list[Path]:
    return [
        file for file in (path.rglob("*.parquet") if path.is_dir() else [path]) if file.is_file()
    ]


def _is_hidden(file: PurePath, pattern: PurePath) -> bool:
    """Writers keep their own records, and unfinished files, under names that begin with a dot or an
    underscore. Such a folder is read only if the caller spelled it out."""
    return any(part[0] in "._" for part in {*file.parent.parts} - {*pattern.parts} | {file.name})


def _refuse_table_formats(root: Path, files: set[Path]) -> None:
    for folder in {parent for file in files for parent in file.relative_to(root).parents}:
        for log, name in _TABLE_LOGS.items():
            if any((root / folder).glob(log)):
                message = (
                    f"{quoted(str(folder))} is a {name} table, whose folder holds dead rows too"
                )
                raise InputError(f"{message}: export it as plain Parquet", "source")
