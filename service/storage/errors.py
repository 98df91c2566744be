"""What can go wrong in storage. `refusals` gives each its HTTP status."""


class StorageError(Exception):
    """Its message is fit to show a caller."""


class CannotOpenError(StorageError):
    pass


class UnavailableError(StorageError):
    pass


class BackupError(StorageError):
    pass


class FullError(StorageError):
    pass


class NoModelError(StorageError):
    pass


class NoLedgerError(StorageError):
    pass


class NoCaseError(StorageError):
    pass


class NoJobError(StorageError):
    pass


class PinnedError(StorageError):
    pass


class KeyReusedError(StorageError):
    pass


class UnreadableError(StorageError):
    pass
