"""What the stream bench is asked to do, and what it saw."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Traffic:
    words: list[int]
    count: int
    """Output beats that are due."""
    idle: float
    stall: float
    """The share of cycles in which the input offers nothing; in which the output takes nothing."""
    seed: int
    patience: int
    """Cycles without a beat in or out, after which the design counts as hung."""


@dataclass
class Trace:
    """Payloads are strings of bits, highest first, as they may hold X."""

    sent: list[int] = field(default_factory=list)
    received: list[int] = field(default_factory=list)
    """The cycle of each input beat; of each output beat."""
    results: list[str] = field(default_factory=list)
    scores: list[str] = field(default_factory=list)
    fault: str | None = None
