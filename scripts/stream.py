"""`python scripts/stream.py DIR DATA --port PORT` is the same as `boxgate stream`."""

import sys

from boxgate.cli import main

if __name__ == "__main__":
    sys.argv.insert(1, "stream")
    main()
