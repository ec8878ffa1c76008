"""What a generator of `utils/stress differential` produces: sources and how to build them."""

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass
class Source:
    name: str
    text: str
    flags: list[str]

    @property
    def object_name(self) -> str:
        return f"{self.name.partition('.')[0]}.o"


@dataclass
class BuildPlan:
    """The last link writes a.out. repr() covers all that the reference result depends on."""

    sources: list[Source]
    archives: dict[str, list[str]]  # the members of each
    reference_links: list[list[str]]  # arguments of GNU ld
    tenon_links: list[list[str]] = field(repr=False)
    support_files: dict[str, str] = field(default_factory=dict)  # the text of each
    symbol_table_file: str | None = None  # an output whose versioned dynamic symbols are compared
    # For each call of stop_in_debugger(): the caller's language, then gdb commands.
    breakpoints: list[list[str]] = field(default_factory=list)
    normalize_output: Callable[[str], str] = field(default=str, repr=False)
