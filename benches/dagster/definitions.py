"""Two assets that do nothing: one to launch, and one of 87,600 hours to ask about."""

import dagster

PARTITIONS = {
    "days": dagster.DailyPartitionsDefinition("2024-01-01", end_date="2024-02-01"),
    "hours": dagster.HourlyPartitionsDefinition("2015-01-01-00:00", end_date="2024-12-29-00:00"),
}


def nothing() -> None:
    pass


defs = dagster.Definitions(
    assets=[
        dagster.asset(name=name, partitions_def=it)(nothing) for name, it in PARTITIONS.items()
    ],
    executor=dagster.in_process_executor,
)
