"""An ordinary DAG, which writes a file for its data interval."""

import os
from datetime import datetime
from pathlib import Path

from airflow.sdk import dag, task


@task
def export(
    data_interval_start: datetime, data_interval_end: datetime, params: dict[str, str]
) -> None:
    hours = (data_interval_end - data_interval_start).total_seconds() / 3600
    file = Path(os.environ["AIRFLOW_HOME"], f"export-{data_interval_start:%Y-%m-%d}.txt")
    file.write_text(f"{hours:.0f} hours, {params['style']}\n")


@dag(schedule=None, is_paused_upon_creation=False, params={"style": "plain"})
def daily_export() -> None:
    # Airflow fills in the arguments.
    export()  # type: ignore[call-arg]


daily_export()
