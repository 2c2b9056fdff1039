"""What a check finds."""

from typing import Literal, NamedTuple


class Verdict(NamedTuple):
    status: Literal["ok", "FAILED", "skipped"]
    remark: str = ""
    """For a failure, what to change."""


OK = Verdict("ok")


def failed(remark: str) -> Verdict:
    return Verdict("FAILED", remark)
