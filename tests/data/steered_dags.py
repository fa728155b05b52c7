"""DAGs that note what they do in Airflow's home, and that files there can hold or fail."""

import os
import time
from pathlib import Path

from airflow.sdk import DAG, task

HOME = Path(os.environ["AIRFLOW_HOME"])


@task
def work(ds):
    with (HOME / "ledger").open("a") as ledger:
        print("start steered", ds, file=ledger)
    while (HOME / f"hold-{ds}").exists():
        time.sleep(0.05)
    if (HOME / f"fail-{ds}").exists():
        raise ValueError("no rows came")


for name in ["steered", "asleep"]:
    with DAG(name, schedule=None, is_paused_upon_creation=name == "asleep"):
        work()
