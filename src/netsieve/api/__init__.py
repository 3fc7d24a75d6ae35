"""The workflows behind the CLI and the top-level package, in separate modules to keep imports minimal."""
