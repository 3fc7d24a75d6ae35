"""The versions of netsieve, Python and the numerical libraries."""

import platform
lazy from importlib.metadata import version  # slow to import, and `--help` does not need it

__version__ = "0.4.0.dev0"


def get_versions() -> dict[str, str]:
    """Return the versions of netsieve, Python and the numerical libraries, by name."""
    libraries = {name: version(name) for name in ("numba", "numpy", "scipy", "scikit-learn")}
    return {"netsieve": __version__, "python": platform.python_version(), **libraries}
