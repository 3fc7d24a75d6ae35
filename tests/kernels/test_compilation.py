from netsieve.kernels.compilation import entry_point


def test_entry_point_compiles_without_cache_directory():
    """Numba has no cache directory for code without a source file, as in a read-only install with no home directory."""
    namespace = {}
    exec("def double(x): return 2 * x", namespace)
    double = entry_point(namespace["double"])
    assert (double(21), double.stats.cache_path) == (42, None)
