"""Numbers as people read them, in any units."""

import math


def decimals_for(*numbers: float, digits: int = 4) -> int:
    """How many decimals give the largest of them that many significant digits."""
    largest = max((abs(number) for number in numbers if math.isfinite(number)), default=0)
    return max(0, digits - 1 - math.floor(math.log10(largest))) if largest else 0


def shown(number: float, *beside: float) -> str:
    """With four significant digits, or as many decimals as the largest of those `beside` it would get."""
    decimals = decimals_for(*(beside or [number]))
    if decimals > 7 or abs(number) >= 1e9:
        return f"{number:.3e}"
    return f"{number:,.{decimals}f}" if abs(number) >= 1e4 else f"{number:.{decimals}f}"


def round_count(number: float) -> int:
    """With two significant digits, as a person would choose it."""
    return int(float(f"{number:.2g}"))
