//! Signs in to Airflow and looks at a DAG, without starting it.

use infill_config::Secrets;
use infill_core::catalog::Airflow;

use super::api::Api;
use crate::diagnosis::Finding;
use crate::remote::web::Purpose;

pub async fn diagnose_dag(airflow: &Airflow, secrets: &Secrets) -> Finding {
    let mut api = Api::for_scan(airflow, secrets);
    let server = api.link("");
    match api.get("", Purpose::SingleTry).await {
        Err(cause) => {
            Finding::of_error(&cause, "check `url`, and that Airflow's API server is running")
        }
        Ok(None) => {
            Finding::failed(format!("there is no such DAG at {server}"), "check `dag` and `url`")
        }
        Ok(Some(dag)) if dag["has_import_errors"] == true => {
            Finding::failed("its file fails to import", "see the import errors in Airflow")
        }
        Ok(Some(dag)) if dag["is_stale"] == true => Finding::failed(
            "it is no longer in Airflow's files",
            "deploy it again, or correct `dag`",
        ),
        Ok(Some(dag)) => match dag["is_paused"].as_bool() {
            Some(false) => Finding::ok(format!("it is active at {server}")),
            Some(true) => Finding::failed("it is paused", "unpause it in Airflow"),
            None => Finding::failed(
                format!("{server} does not answer as Airflow 3 does"),
                "check `url`",
            ),
        },
    }
}
