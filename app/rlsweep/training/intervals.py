"""When periodic work is due."""


class Every:
    """Fires when a count crosses a multiple of the interval, however large the strides that it moves in."""

    def __init__(self, interval: float, start: float = 0) -> None:
        self._interval = interval
        self._passed = start // interval

    def due(self, count: float) -> bool:
        before, self._passed = self._passed, count // self._interval
        return self._passed > before
