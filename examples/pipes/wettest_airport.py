"""Written for Dagster Pipes. It knows nothing of infill."""

import csv
from collections import defaultdict
from datetime import datetime

from dagster_pipes import open_dagster_pipes

with open_dagster_pipes() as pipes, open("../weather/readings.csv") as file:
    window = pipes.partition_time_window
    assert window is not None
    start, end = datetime.fromisoformat(window["start"]), datetime.fromisoformat(window["end"])
    rows = [
        row for row in csv.DictReader(file) if start <= datetime.fromisoformat(row["time"]) < end
    ]
    pipes.log.info(f"{len(rows)} readings for {pipes.partition_key}")

    rain: defaultdict[str, float] = defaultdict(float)
    for row in rows:
        rain[row["airport"]] += float(row["precip_in"])
    wettest = max(rain, key=lambda airport: rain[airport])
    pipes.report_asset_materialization(
        metadata={"airport": wettest, "inches": round(rain[wettest], 2)}, data_version=wettest
    )

    wind = max(float(row["wind_mph"] or 0) for row in rows)
    is_plausible = wind <= pipes.get_extra("strongest_wind")
    pipes.report_asset_check("plausible_wind", is_plausible, metadata={"mph": wind})
