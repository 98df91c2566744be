"""Every setting, declared once: each is a command-line option and a LOGITD_* variable."""

import ipaddress
import math
import os
from dataclasses import fields
from functools import cached_property
from typing import Annotated, Self

import platformdirs
import psutil
from pydantic import (
    DirectoryPath,
    Field,
    FilePath,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from logitd.core.limits import Limits
from logitd.service import control_groups

PREFIX = "LOGITD_"
_CORE = Limits()
_PORT = 8000


def _cores() -> int:
    return min(os.process_cpu_count() or 1, *map(math.ceil, control_groups.core_limits()), 16)


def _memory() -> int:
    return int(0.7 * min([psutil.virtual_memory().total, *control_groups.memory_limits()]))


def _default_store() -> str:
    return f"sqlite:///{platformdirs.user_data_path('logitd') / 'models.db'}"


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    host: str = Field("127.0.0.1", description="the address to listen on")
    port: Annotated[int, Field(ge=0, le=65_535)] = Field(_PORT, description="the port to listen on")
    store: str = Field(
        default_factory=_default_store,
        description="sqlite:///PATH, postgresql://... or memory (default: SQLite in user data)",
        repr=False,
    )
    store_seconds: PositiveFloat = Field(5, description="how long the store may take to answer")
    max_stale_seconds: PositiveFloat = Field(
        3600, description="how long a server that has lost the store goes on predicting"
    )
    root_path: str = Field(
        "", pattern=r"^(/[A-Za-z0-9_.~-]+)*/?$", description="the path prefix that a proxy strips"
    )
    workers: PositiveInt = Field(1, description="server processes")
    api_key: SecretStr | None = Field(None, description="the key that may do everything")
    predict_key: SecretStr | None = Field(None, description="a second key, that may only predict")
    keys_file: FilePath | None = Field(None, description="named keys: a line is NAME ROLE KEY")
    allow_no_key: bool = Field(False, description="listen beyond loopback with no key")
    allowed_hosts: str = Field("", description="more names for this server, comma-separated")
    access_log: bool = Field(True, description="log a line for each request")
    data_root: DirectoryPath | None = Field(None, description="the folder that `source` may read")
    dask_scheduler: str | None = Field(None, description="the cluster that fits a `source`")
    threads: PositiveInt = Field(default_factory=_cores, description="per fit (default: the cores)")
    max_running: PositiveInt = Field(2, description="fits at once, in each server process")
    max_queued: Annotated[int, Field(ge=0)] = Field(64, description="fits that may wait their turn")
    max_seconds: PositiveFloat = Field(3600, description="the time limit of one fit or /cv")
    drain_seconds: PositiveFloat = Field(25, description="how long SIGTERM waits for work to end")
    max_connections: PositiveInt = Field(2_000, description="in each server process")
    stall_seconds: PositiveFloat = Field(
        60, description="for a caller to send its headers, or to move a body or a reply on"
    )
    max_memory_bytes: PositiveInt = Field(
        default_factory=_memory,
        description="for the server and its workers (default: 70 percent of memory)",
    )
    cache_bytes: PositiveInt = Field(2**30, description="for models held in memory")
    max_body_bytes: PositiveInt = Field(
        _CORE.max_body_bytes, description="of one request, and of a file unpacked"
    )
    max_nesting: Annotated[int, Field(ge=4, le=100)] = Field(16, description="JSON depth")
    max_cells: PositiveInt = Field(_CORE.max_cells, description="rows times stored columns")
    max_columns: PositiveInt = Field(
        _CORE.max_columns, description="columns, before and after encoding"
    )
    max_levels: PositiveInt = Field(_CORE.max_levels, description="levels of one category")
    max_name_length: PositiveInt = Field(
        _CORE.max_name_length, description="characters in a name or a level"
    )
    max_scored_levels: PositiveInt = Field(
        _CORE.max_scored_levels, description="levels of one category, with shapes"
    )
    max_text_length: PositiveInt = Field(_CORE.max_text_length, description="characters in a text")
    max_iterations: PositiveInt = Field(_CORE.max_iterations, description="a solver's max_iter")
    max_folds: PositiveInt = Field(_CORE.max_folds, description="folds times repeats")

    @field_validator("port", mode="before")
    @classmethod
    def _not_a_service_link(cls, port: object) -> object:
        """Kubernetes sets LOGITD_PORT to the address of a Service that is named logitd."""
        return _PORT if str(port).startswith("tcp://") else port

    @field_validator("root_path")
    @classmethod
    def _without_last_slash(cls, path: str) -> str:
        return path.removesuffix("/")

    @model_validator(mode="after")
    def _safe(self) -> Self:
        if not is_loopback(self.host) and not self.has_keys and not self.allow_no_key:
            raise ValueError(
                f"other machines can reach {self.host}: set LOGITD_API_KEY or --keys-file, "
                "or pass --allow-no-key if something else guards it"
            )
        if self.predict_key and (not self.has_keys or self.api_key == self.predict_key):
            raise ValueError("LOGITD_PREDICT_KEY needs a different LOGITD_API_KEY beside it")
        if self.store == "memory" and self.workers > 1:
            raise ValueError("workers can't share --store memory: use SQLite or PostgreSQL")
        return self

    @property
    def has_keys(self) -> bool:
        return bool(self.api_key or self.keys_file)

    @cached_property
    def limits(self) -> Limits:
        return Limits(**{field.name: getattr(self, field.name) for field in fields(Limits)})
