"""Replaces a window of days in a DuckDB table, in one transaction and with bound values."""

import json
import os

import duckdb

window = [os.environ["INFILL_START_DATE"], os.environ["INFILL_END_DATE"]]

with duckdb.connect("rain.duckdb") as database:
    database.execute("SET TimeZone = 'UTC'")
    database.begin()
    database.execute("CREATE TABLE IF NOT EXISTS daily_rain (day DATE, inches DOUBLE)")
    database.execute("DELETE FROM daily_rain WHERE day >= ?::DATE AND day < ?::DATE", window)
    days = database.execute(
        """
        INSERT INTO daily_rain
        SELECT time::DATE AS day, round(sum(precip_in), 2) FROM '../weather/readings.csv'
        WHERE day >= ?::DATE AND day < ?::DATE GROUP BY day
        RETURNING day, inches
        """,
        window,
    ).fetchall()
    database.commit()

with open(os.environ["INFILL_OUTPUT"], "a") as output:
    for day, inches in days:
        print(json.dumps({"partition": str(day), "metadata": {"inches": inches}}), file=output)
