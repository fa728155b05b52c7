"""Prints fiscal.jsonl: ten years of the boundaries that pandas gives to fiscal periods."""

import json

import pandas as pd
from pandas.tseries import offsets

ZONES = ["UTC", "America/New_York", "America/Sao_Paulo"]


def starts_of(frequency: str, start: str) -> list[pd.Timestamp]:
    """The first day of each of pandas' own periods, and of the one after the last."""
    last = pd.Timestamp(start) + pd.DateOffset(years=10)
    return list(pd.period_range(start, last, freq=frequency).start_time)


def months_from(start: str, months: int) -> list[pd.Timestamp]:
    """Each is counted from the start, so a short month does not pull the later ones back."""
    return [pd.Timestamp(start) + pd.DateOffset(months=count) for count in range(0, 121, months)]


def retail_quarters() -> list[pd.Timestamp]:
    """Quarters of 13 or 14 weeks, in a year that ends on the Saturday nearest to 31 January."""
    ends = offsets.FY5253Quarter(
        weekday=5, startingMonth=1, variation="nearest", qtr_with_extra_week=4
    )
    return list(pd.date_range("2013-02-02", "2023-02-05", freq=ends) + pd.Timedelta(days=1))


SCHEMES: list[tuple[str | None, list[pd.Timestamp]]] = [
    ("quarter", starts_of("Q-DEC", "2013-01-01")),
    ("3mo", starts_of("Q-JAN", "2013-02-01")),
    ("12mo", starts_of("Y-JAN", "2013-02-01")),
    ("12mo", months_from("2013-04-06", 12)),
    ("3mo", months_from("2013-08-31", 3)),
    ("2w", list(pd.date_range("2013-01-06", "2023-01-06", freq="2W-SUN"))),
    ("10d", list(pd.date_range("2013-01-03", "2023-01-03", freq="10D"))),
    (None, retail_quarters()),
]

for every, days in SCHEMES:
    dates = [day.date().isoformat() for day in days]
    scheme = (
        {"every": every, "start": dates[0], "end": dates[-1]} if every else {"boundaries": dates}
    )
    for zone in ZONES:
        # The clocks of São Paulo changed at midnight, which they skipped or came to twice.
        local = [day.tz_localize(zone, nonexistent="shift_forward") for day in days]
        seconds = [int(instant.timestamp()) for instant in local]
        print(json.dumps({"scheme": {**scheme, "timezone": zone}, "boundaries": seconds}))
