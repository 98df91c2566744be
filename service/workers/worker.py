"""The server's handle on a worker process."""

import os
import subprocess
import sys
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.reduction import send_handle

import psutil

from logitd.service.messages.payload import Payload
from logitd.service.refusals import Refusal
from logitd.service.settings import Settings
from logitd.service.workers.upload import Upload

_ENVIRONMENT = {
    # Freed blocks are kept for the next pass; asking the system again costs more than the pass.
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(64 * 2**20),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}


class Worker:
    def __init__(self, settings: Settings, niceness: int) -> None:
        self.connection, theirs = Pipe()
        self.process = psutil.Popen(
            [
                sys.executable,
                "-P",
                "-c",
                "from logitd.service.workers.process import main; main()",
                str(theirs.fileno()),
                str(niceness),
            ],
            stdin=subprocess.PIPE,
            pass_fds=[theirs.fileno()],
            # The last is how many threads Arrow takes.
            env=_ENVIRONMENT | os.environ | {"OMP_NUM_THREADS": str(settings.threads)},
            process_group=0,
        )
        theirs.close()
        self.connection.send(settings)
        #: Why the server killed it.
        self.verdict: Refusal | None = None

    def send(
        self, task: object, payload: Payload, upload: Upload | None, identifier: str | None
    ) -> None:
        file = upload and upload.file
        self.connection.send((task, payload, file is not None, identifier))
        if file:
            send_handle(self.connection, file.fileno(), self.process.pid)

    def memory(self) -> int:
        try:
            return int(self.process.memory_info().rss)
        except psutil.Error:
            return 0

    def kill(self, verdict: Refusal | None = None) -> None:
        self.verdict = self.verdict or verdict
        with suppress(psutil.Error):
            self.process.kill()

    def bury(self) -> None:
        self.kill()
        self.process.communicate()
