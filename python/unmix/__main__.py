"""`python -m unmix` is the command, for where pip's folder of scripts is not on the PATH."""

import sys

from _unmix import main

if __name__ == "__main__":
    sys.exit(main())
