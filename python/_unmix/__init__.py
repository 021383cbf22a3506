"""The native module and the command. They stand outside `unmix`, so that the command starts without loading NumPy."""

import sys

from . import native


def main() -> int:
    """Run the `unmix` command on this process's arguments, and return its exit status."""
    return native.run_command(["unmix", *sys.argv[1:]])
