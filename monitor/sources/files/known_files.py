"""Which dropped files have been read, and how far. A file is known by a hash of its content, whatever its name."""

from collections.abc import Container, Iterator

from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from monitor.config.values import DAY
from monitor.decode.batch import Batch, no_events
from monitor.sources.base import Source
from monitor.store.checkpoints import DroppedFile, DroppedFiles

KEPT_SECONDS = 30 * DAY  # a file is remembered this long after it has gone, since a share may be unmounted for a while
SHARDS = 256  # so that a commit rewrites the entries of few other files


class KnownFiles:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._shards = source.model.stream.inbox.checkpoints(DroppedFiles)
        self.by_path: dict[bytes, DroppedFile] = {}  # the latest version
        self.by_inode: dict[int, DroppedFile] = {}  # likewise. It finds a file that has both grown and been renamed
        self.by_digest: dict[bytes, DroppedFile] = {}  # the copy that has been read furthest
        self._index_all()

    def __iter__(self) -> Iterator[DroppedFile]:
        """The versions under one path come in the order in which they were read."""
        return (one for shard in self._shards.values() for one in shard.files)

    def commit(self, file: DroppedFile, batch: Batch | None = None) -> None:
        """Stores the entry together with the file's events."""
        name = str(xxh3_64_intdigest(file.path) % SHARDS)
        stored = self._shards[name].files if name in self._shards else []
        others = [one for one in stored if (one.path, one.digest) != (file.path, file.digest)]
        self._store({name: DroppedFiles([*others, file])}, batch)
        self._index(file)

    def note_absences(self, paths: Container[bytes], all_known: bool, now: float) -> list[DroppedFile]:
        """Notes since when each version has been gone, and forgets it in the end.

        Returns those that went half read. Until the present files are `all_known`, one may turn up under a new name.
        """
        changed = {}
        half_read = []
        for name, shard in self._shards.items():
            files = []
            for one in shard.files:
                if one.path in paths and self.by_path[one.path].digest == one.digest:
                    files.append(replace(one, gone_at=0.0) if one.gone_at else one)
                elif not one.gone_at:
                    is_done = self.by_digest[one.digest].is_done
                    files.append(replace(one, gone_at=now) if is_done or all_known else one)
                    if all_known and not is_done:
                        half_read.append(one)
                elif now - one.gone_at < KEPT_SECONDS:
                    files.append(one)
            if files != shard.files:
                changed[name] = DroppedFiles(files)
        if changed:
            self._store(changed)
            self._index_all()
        return half_read

    def _store(self, shards: dict[str, DroppedFiles], batch: Batch | None = None) -> None:
        self._source.commit(batch or no_events(), shards)
        self._shards |= shards

    def _index_all(self) -> None:
        self.by_path = {}
        self.by_inode = {}
        self.by_digest = {}
        for file in self:
            self._index(file)

    def _index(self, file: DroppedFile) -> None:
        self.by_path[file.path] = file
        if file.changed_ns >= self.by_inode.get(file.inode, file).changed_ns:
            self.by_inode[file.inode] = file
        same = self.by_digest.get(file.digest)
        if not same or (file.rows, file.is_done) >= (same.rows, same.is_done):
            self.by_digest[file.digest] = file
