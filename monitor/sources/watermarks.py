"""How far each of the sources that feed one stream has read. The stream is as far as the slowest."""

import threading

from monitor.pipeline.stream import Stream


class Watermarks:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._marks: list[Watermark] = []
        self._lock = threading.Lock()

    def add(self) -> "Watermark":
        """For a source that has read nothing yet. Add them all before any starts."""
        self._marks.append(Watermark(self))
        self.pass_on()
        return self._marks[-1]

    def pass_on(self) -> None:
        with self._lock:
            if any(mark.rebuilding for mark in self._marks):
                self._stream.rebuilding = True
            else:
                self._stream.end_rebuilding()
            self._stream.set_watermark(min(mark.watermark for mark in self._marks))


class Watermark:
    """One source's. Its attributes and methods mean what those of `Stream` do."""

    def __init__(self, shared: Watermarks) -> None:
        self._shared = shared
        self.watermark = 0.0
        self.rebuilding = True

    def start_rebuilding(self) -> None:
        self.rebuilding = True
        self.set_watermark(0.0)

    def end_rebuilding(self) -> None:
        self.rebuilding = False
        self._shared.pass_on()

    def set_watermark(self, moment: float) -> None:
        self.watermark = moment
        self._shared.pass_on()
