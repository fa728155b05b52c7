"""Prints business_days.jsonl: where numpy's offsets lead from each business day of ten years."""

import json

import numpy as np
from pandas.tseries.holiday import USFederalHolidayCalendar

START, END = np.datetime64("2014-01-01"), np.datetime64("2024-01-01")
OFFSETS = [-20, -1, 3]
FEDERAL = [str(day.date()) for day in USFederalHolidayCalendar().holidays("2013", "2025")]
# Whole weeks are closed here, so one step can cross a long gap.
SHUTDOWNS = [f"{year}-08-{day:02}" for year in range(2013, 2025) for day in range(1, 20)]

CALENDARS: list[tuple[str, list[str], str]] = [
    ("Mon Tue Wed Thu Fri", FEDERAL, "America/New_York"),
    # The clocks of São Paulo changed at midnight on Sundays, which this calendar has.
    ("Sun Mon Tue Wed Thu", SHUTDOWNS, "America/Sao_Paulo"),
    ("Tue Sat", FEDERAL, "UTC"),
]

for weekmask, holidays, zone in CALENDARS:
    calendar = np.busdaycalendar(weekmask=weekmask, holidays=holidays)
    every_day = np.arange(START, END)
    days = every_day[np.is_busday(every_day, busdaycal=calendar)]
    reached = {offset: np.busday_offset(days, offset, busdaycal=calendar) for offset in OFFSETS}
    case = {
        "calendar": {"days": weekmask.split(), "except": holidays},
        "scheme": {"every": "day", "start": str(START), "end": str(END), "timezone": zone},
        "days": (days - START).astype(int).tolist(),
        "distances": {key: (to - days).astype(int).tolist() for key, to in reached.items()},
    }
    print(json.dumps(case, separators=(",", ":")))
