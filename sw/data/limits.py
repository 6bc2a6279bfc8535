"""The most that boxgate takes. Each is well above what fits an FPGA."""

from sw.errors import UserError

LIMITS = {
    "features": (20_000, "select features first, or train images and signals with --model cnn"),
    "values a sample": (1 << 20, "scale the images down, or cut the signals into pieces"),
    "classes": (1_000, "merge classes, or name the right column with --label"),
    "categories": (1_000, "merge the rare ones, or leave the column out with --drop"),
    "rows": (10_000_000, "use a random sample of the rows"),
    "cells": (100_000_000, "use a random sample of the rows"),
    "values": (500_000_000, "use a random sample of the rows"),
}


def check_limit(what: str, count: int, where: str = "the data") -> None:
    most, cure = LIMITS[what]
    if count > most:
        raise UserError(f"{where} has {count:,} {what}, and the limit is {most:,}", cure)


def check_size(rows: int, values: int, where: str = "the data") -> None:
    """Refuse to hold `rows` samples of so many `values` each in memory."""
    check_limit("values a sample", values, where)
    check_limit("rows", rows, where)
    check_limit("values", rows * values, where)
