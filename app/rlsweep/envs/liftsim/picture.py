"""A building as an image: people going up on the left, the cars with their riders, people going down on the right."""

from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from rlsweep.envs.liftsim.parts import DAY, DOWN, FLOOR_HEIGHT, HOUR, UP

_STOREY, _SHAFT, _HALL, _HEADER, _MOST_SHOWN = 32, 48, 144, 32, 12  # pixels, and people in a queue
_COLOURS = {UP: "#0072B2", DOWN: "#D55E00"}


def draw(building: Any, cars: np.ndarray, queues: np.ndarray) -> np.ndarray:
    """[height, width, 3] bytes."""
    right, ground = _HALL + _SHAFT * len(cars), _HEADER + _STOREY * len(queues)
    image = Image.new("RGB", (right + _HALL, ground), "white")
    pen = ImageDraw.Draw(image)
    hours, steps = divmod(building["clock"] % DAY, HOUR)
    pen.text((6, 10), f"{hours:02}:{steps // 120:02}:{steps // 2 % 60:02}   {building['delivered']} delivered", "black")
    for floor, (up, down) in enumerate(queues):
        y = ground - _STOREY * floor - _STOREY // 2
        pen.line([0, y - _STOREY // 2, image.width, y - _STOREY // 2], "#cccccc")
        pen.text((4, y), str(floor + 1), "gray", anchor="lm")
        for side, queue, x, away in (UP, up, _HALL - 10, -1), (DOWN, down, right + 10, 1):
            lamp = _COLOURS[side] if queue["lamp"] else "#dddddd"
            pen.polygon([x - 5, y - 4 * away, x + 5, y - 4 * away, x, y + 6 * away], lamp)
            for place in range(min(queue["length"], _MOST_SHOWN)):
                pen.circle((x + away * (14 + 8 * place), y), 3, _COLOURS[side])
    for index, car in enumerate(cars):
        x, y = _HALL + _SHAFT * index, ground - _STOREY * (car["x"] / FLOOR_HEIGHT + 1)
        shade = round(200 + 55 * car["door"])
        pen.rectangle([x + 4, y + 2, x + _SHAFT - 4, y + _STOREY - 2], (shade, shade, shade), "black")
        pen.text((x + _SHAFT / 2, y + _STOREY / 2), f"{'v ^'[car['dir'] + 1]} {car['riders']}", "black", anchor="mm")
    return np.array(image)
