"""Figures as people read them, in the terminal and in the report."""


def rate(per_second: float) -> str:
    """Such as `41.2 M`, `350 k` or `620`."""
    rounded = float(f"{per_second:.3g}")
    for size, prefix in ((1e9, " G"), (1e6, " M"), (1e3, " k")):
        if rounded >= size:
            return f"{rounded / size:.3g}{prefix}"
    return f"{rounded:g}"


def duration(cycles: float, clock_mhz: float) -> str:
    nanoseconds = float(f"{1e3 * cycles / clock_mhz:.3g}")
    for size, unit in ((1e6, "ms"), (1e3, "µs")):
        if nanoseconds >= size:
            return f"{nanoseconds / size:g} {unit}"
    return f"{nanoseconds:g} ns"


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def cycles(count: float) -> str:
    text = number(count)
    return "1 cycle" if text == "1" else f"{text} cycles"
