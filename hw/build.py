"""`python -m hw.build` is `boxgate build`."""

from boxgate.cli import build_main

if __name__ == "__main__":
    build_main()
