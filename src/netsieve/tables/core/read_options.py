"""Options that control how input files are parsed."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from .column_lookup import to_string_tuple
from .table_errors import TableError

READ_OPTION_NAMES = (
    "sheet",
    "encoding",
    "decimal",
    "separator",
    "pivot",
    "transpose",
    "skip_unmatched",
    "where",
    "below_limit",
    "above_limit",
)
_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


class RowFilter(NamedTuple):
    """The arguments of --where, and of the options that decide which of their columns' cells are missing."""

    where: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()

    @classmethod
    def from_options(cls, options: dict[str, Any]) -> Self:
        return cls(*(to_string_tuple(options.get(name)) for name in cls._fields)) if options.get("where") else cls()


@dataclass(frozen=True)
class ReadOptions:
    """The options for reading a table. A field that is None or empty is detected from the file, or unused."""

    sheets: tuple[str, ...] = ()
    encoding: str | None = None
    decimal: str | None = None
    verbatim_columns: tuple[str, ...] = ()  # columns whose exact text matters, so that 1.10 is not 1.1
    separator: str | None = None
    pivot: str | None = None  # NAMES,VALUES
    transpose: bool = False
    skip_unmatched: bool = False
    below_limit: tuple[str, ...] = ()
    above_limit: tuple[str, ...] = ()
    row_filter: RowFilter = field(default_factory=RowFilter)  # the readers apply it only before a pivot

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise TableError(f"--decimal must be . or , and not {self.decimal!r}.")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise TableError(f"--separator takes one character, or tab or space; got {self.separator!r}.")

    @classmethod
    def from_options(cls, options: dict[str, Any], *verbatim_columns: str | None) -> Self:
        """Build from the `READ_OPTION_NAMES` keys of `options`, as given on the command line or in Python."""
        separator = options.get("separator")
        return cls(
            sheets=to_string_tuple(options.get("sheet")),
            encoding=options.get("encoding"),
            decimal=options.get("decimal"),
            verbatim_columns=tuple(str(name) for name in verbatim_columns if name),
            separator=_NAMED_SEPARATORS.get(str(separator).lower(), separator),
            pivot=",".join(to_string_tuple(options.get("pivot"))) or None,
            transpose=bool(options.get("transpose")),
            skip_unmatched=bool(options.get("skip_unmatched")),
            below_limit=to_string_tuple(options.get("below_limit")),
            above_limit=to_string_tuple(options.get("above_limit")),
            row_filter=RowFilter.from_options(options),
        )
