"""A record as a line of a prompt."""

from misremember.escape import one_line
from misremember.memory.base import Record


def record_line(record: Record, *, source: bool = False, tag: str = "MEMORY") -> str:
    origin = f", source: {one_line(record.source or 'the conversation')}" if source else ""
    about = f"turn {record.turn}, {one_line(record.type)}{origin}"
    return f"\n[{tag}] ({about}): {one_line(record.content)}"
