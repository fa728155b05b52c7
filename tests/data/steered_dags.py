"""DAGs for the Airflow tests, whose one task a test steers with files, as it does `job.sh`.

Each test takes a DAG of its own, and links AIRFLOW_HOME/DAG_ID to its project's folder.
"""

import os
import time
from pathlib import Path

from airflow.sdk import DAG, task


@task
def work(ds, dag):
    project = Path(os.environ["AIRFLOW_HOME"], dag.dag_id)
    with (project / "ledger").open("a") as ledger:
        print("start steered", ds, file=ledger)
    while (project / "hold").exists():
        time.sleep(0.05)
    if (project / "fail").exists():
        raise ValueError("no rows came")


for number in range(int(os.environ["STEERED_DAGS"])):
    with DAG(f"steered_{number}", schedule=None, is_paused_upon_creation=False):
        work()

with DAG("asleep", schedule=None, is_paused_upon_creation=True):
    work()
