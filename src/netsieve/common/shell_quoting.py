"""Quotes commands and options for the user's shell."""

import re
import shlex
import sys
from collections.abc import Iterable, Mapping
from typing import Any

_SAFE_ON_WINDOWS = re.compile(r"[\w.,/:\\=+-]+")


def quote_argument(argument: str) -> str:
    """Quote `argument` for the shell. Windows gets double quotes, which both cmd.exe and PowerShell accept.

    cmd.exe takes single quotes literally.
    """
    if sys.platform != "win32":
        return shlex.quote(argument)
    if _SAFE_ON_WINDOWS.fullmatch(argument):
        return argument
    escaped = re.sub(r'(\\*)("|$)', lambda match: 2 * match[1] + 2 * match[2], argument)
    return f'"{escaped}"'


def format_command(arguments: Iterable[str]) -> str:
    return " ".join(map(quote_argument, arguments))


def format_flags(flag: str, values: Iterable[str]) -> str:
    """Return `flag` repeated with each of `values`, quoted so that it can be pasted into a shell."""
    return " ".join(f"{flag} {quote_argument(value)}" for value in values)


def format_flag(option_name: str) -> str:
    return "--" + option_name.replace("_", "-")


def format_options(options: Mapping[str, Any]) -> str:
    """Return the command-line flags for the keywords `options`. A list repeats its flag."""
    flags = []
    for name, value in options.items():
        if name == "group" and value is None:
            flags.append("--no-groups")
        elif value is True:
            flags.append(format_flag(name))
        elif value is not None and value is not False:
            flags.append(format_flags(format_flag(name), map(str, value if isinstance(value, list) else [value])))
    return " ".join(filter(None, flags))


def strip_single_quotes(argument: str) -> str:
    """Strip from `argument` the single quotes that the documentation's examples use and cmd.exe passes through."""
    is_quoted = sys.platform == "win32" and len(argument) > 1 and argument[0] == argument[-1] == "'"
    return argument[1:-1] if is_quoted else argument
