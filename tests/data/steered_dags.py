"""DAGs for the Airflow tests, whose one task a test steers with files, as it does `job.sh`.

Each test takes a DAG of its own, and links AIRFLOW_HOME/DAG_ID to its project's folder.
"""

import os
import time
from datetime import UTC, datetime
from pathlib import Path

from airflow.providers.openlineage.utils.selective_enable import enable_lineage
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, BaseOperator, task
from airflow.sdk.exceptions import AirflowSkipException


@task
def work(ds, dag):
    project = Path(os.environ["AIRFLOW_HOME"], dag.dag_id)
    with (project / "ledger").open("a") as ledger:
        print("start steered", ds, file=ledger)
    while (project / "hold").exists():
        time.sleep(0.05)
    if (project / "fail").exists():
        raise ValueError("no rows came")
    if (project / "skip").exists():
        raise AirflowSkipException("nothing to load")


class ReportingOperator(BaseOperator):
    """Does the same work, and names its output as the operators of Airflow's providers do."""

    def execute(self, context):
        work.function(context["ds"], context["dag"])

    def get_openlineage_facets_on_start(self):
        from airflow.providers.openlineage.extractors import OperatorLineage
        from openlineage.client.event_v2 import Dataset

        return OperatorLineage(outputs=[Dataset("postgres://db:5432", "shop.steered")])


@task(trigger_rule="all_done")
def tidy():
    pass


for number in range(int(os.environ["STEERED_DAGS"])):
    with DAG(f"steered_{number}", schedule=None, is_paused_upon_creation=False):
        work()

with DAG("forgiving", schedule=None, is_paused_upon_creation=False):
    work() >> tidy()

with DAG("torn_down", schedule=None, is_paused_upon_creation=False):
    work() >> tidy().as_teardown()

with DAG("tracked", schedule=None, is_paused_upon_creation=False):
    BashOperator(task_id="work", bash_command='cd "$AIRFLOW_HOME/tracked" && sh task.sh {{ ds }}')

with DAG("reporting", schedule=None, is_paused_upon_creation=False) as reporting:
    ReportingOperator(task_id="work")
enable_lineage(reporting)

FEBRUARY = datetime(2024, 2, 1, tzinfo=UTC)

with DAG("late_dag", schedule=None, start_date=FEBRUARY, is_paused_upon_creation=False):
    work()

with DAG("late_task", schedule=None, is_paused_upon_creation=False):
    work.override(start_date=FEBRUARY)()

with DAG("asleep", schedule=None, is_paused_upon_creation=True):
    work()
