"""Dates as customers type them."""

from datetime import date


def parse(text: str) -> date:
    year, month, day = text.split("-")
    return date(int(year), int(month), int(day))
