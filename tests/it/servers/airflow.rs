//! The Airflow that all tests share: an API server and a scheduler, on a SQLite database.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};

use super::endpoint::{Endpoint, Response};
use super::ports::ReservedPort;
use super::programs::output_of;
use super::python_programs;
use super::shared::SharedProcesses;
use crate::support::{HANG_LIMIT, in_repository};

/// The password of the user `admin`.
pub const PASSWORD: &str = "open-sesame";

/// Airflow reads its DAGs once, before it starts, so it is given enough for every test.
const STEERED_DAGS: u32 = 24;

/// A running Airflow with the DAGs of `examples/airflow` and of `tests/data/steered_dags.py`.
pub struct Airflow {
    processes: SharedProcesses,
    port: ReservedPort,
    /// Passes requests to the API server one at a time, both infill's and those of Airflow's own
    /// tasks. On SQLite two at once can deadlock it: one blocks its event loop to wait for the write
    /// lock, while the other holds that lock and needs the event loop to commit.
    turnstile: Endpoint,
    /// Where the OpenLineage provider sends its events, which go on to `lineage_server` once a test has set that.
    lineage_relay: Endpoint,
    #[cfg_attr(not(feature = "ssr"), allow(dead_code))]
    lineage_server: Arc<OnceLock<SocketAddr>>,
    steered_dags_taken: AtomicU32,
}

impl Airflow {
    /// The first test that calls this starts Airflow, and the others wait for that.
    pub fn shared() -> &'static Self {
        static AIRFLOW: LazyLock<Airflow> = LazyLock::new(Airflow::start);
        &AIRFLOW
    }

    /// Where to send requests for Airflow's API.
    pub fn address(&self) -> SocketAddr {
        self.turnstile.address
    }

    /// The path of a file in `AIRFLOW_HOME`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.processes.folder().join(name)
    }

    /// Returns the id of a DAG that no other test uses. Its task keeps its ledger in `folder`, and
    /// obeys the switches `hold` and `fail` there.
    pub fn take_steered_dag(&self, folder: &Path) -> String {
        let number = self.steered_dags_taken.fetch_add(1, Ordering::Relaxed);
        assert!(number < STEERED_DAGS, "every DAG is taken; raise STEERED_DAGS");
        let dag = format!("steered_{number}");
        self.steer(&dag, folder);
        dag
    }

    /// Makes the task of the DAG with this id obey the switches in `folder`. Only one test may.
    pub fn steer(&self, dag: &str, folder: &Path) {
        std::os::unix::fs::symlink(folder, self.path(dag)).unwrap();
    }

    /// Only the DAG `reporting` sends events, and only one test may take them.
    #[cfg_attr(not(feature = "ssr"), expect(dead_code, reason = "only a server takes events"))]
    pub fn send_lineage_to(&self, server: SocketAddr) {
        self.lineage_server.set(server).unwrap();
    }

    /// Sets the two flags that Airflow's DAG processor, which does not run here, sets for a file that
    /// fails to import.
    pub fn set_import_error(&self, dag: &str, is_broken: bool) {
        let script = "import sqlite3, sys; database = sqlite3.connect('airflow.db', timeout=300, isolation_level=None); \
            database.execute('UPDATE dag SET is_stale = ?1, has_import_errors = ?1 WHERE dag_id = ?2', sys.argv[1:])";
        let mut python = self.processes.command(python_programs("airflow").join("python"));
        output_of(python.args(["-c", script, if is_broken { "1" } else { "0" }, dag]));
    }

    fn start() -> Self {
        let port = ReservedPort::new();
        let api_server = port.address();
        let lineage_server = Arc::<OnceLock<SocketAddr>>::default();
        let airflow = Self {
            lineage_server: lineage_server.clone(),
            lineage_relay: Endpoint::start(move |request| {
                let server = lineage_server
                    .get()
                    .filter(|server| std::net::TcpStream::connect(server).is_ok());
                server.map_or(Response::status("200 OK"), |server| request.forward(*server))
            }),
            processes: SharedProcesses::new(),
            port,
            turnstile: Endpoint::start(move |request| request.forward(api_server)),
            steered_dags_taken: AtomicU32::new(0),
        };
        let passwords = airflow.path("simple_auth_manager_passwords.json.generated");
        fs::write(passwords, format!(r#"{{"admin": "{PASSWORD}"}}"#)).unwrap();
        fs::create_dir(airflow.path("dags")).unwrap();
        for source in ["examples/airflow/dags/daily_export.py", "tests/data/steered_dags.py"] {
            let source = in_repository(source);
            fs::copy(&source, airflow.path("dags").join(source.file_name().unwrap())).unwrap();
        }

        output_of(&mut airflow.command("db migrate"));
        output_of(&mut airflow.command("dags reserialize"));
        let processes = &airflow.processes;
        // On a cancel the OpenLineage provider would fork the API server. The child keeps the
        // request's connection open, so the turnstile would wait for ever for the answer to end.
        let mut api_server = airflow.command("api-server");
        api_server.env("AIRFLOW__OPENLINEAGE__DISABLED", "True");
        processes.start_daemon("api-server", &mut api_server);
        processes.start_daemon("scheduler", &mut airflow.command("scheduler --skip-serve-logs"));
        processes.until_ready("Airflow listens", || airflow.port.has_listener());
        airflow
    }

    fn command(&self, args: &str) -> Command {
        let mut command = self.processes.command(python_programs("airflow").join("airflow"));
        command.args(args.split(' ')).env("AIRFLOW_HOME", self.processes.folder()).envs([
            ("AIRFLOW__API__HOST", "127.0.0.1"),
            ("AIRFLOW__API__PORT", &self.port.to_string()),
            ("AIRFLOW__API__BASE_URL", &self.turnstile.url),
            (
                "AIRFLOW__CORE__EXECUTION_API_SERVER_URL",
                &format!("{}/execution/", self.turnstile.url),
            ),
            ("AIRFLOW__API_AUTH__JWT_SECRET", &"only-for-this-test".repeat(4)),
            ("AIRFLOW__CORE__LOAD_EXAMPLES", "False"),
            ("AIRFLOW__CORE__PARALLELISM", "4"),
            ("AIRFLOW__OPENLINEAGE__SELECTIVE_ENABLE", "True"),
            (
                "AIRFLOW__OPENLINEAGE__TRANSPORT",
                &format!(r#"{{"type": "http", "url": "{}"}}"#, self.lineage_relay.url),
            ),
            ("STEERED_DAGS", &STEERED_DAGS.to_string()),
        ]);
        // Airflow's own limits on these waits are seconds, and a task fails when a busy machine
        // overruns one.
        let seconds = HANG_LIMIT.as_secs().to_string();
        let database = format!("sqlite:///{}?timeout={seconds}", self.path("airflow.db").display());
        command.envs([
            ("AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT", &seconds),
            ("AIRFLOW__OPENLINEAGE__EXECUTION_TIMEOUT", &seconds),
            ("AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT", &seconds),
            ("AIRFLOW__DATABASE__SQL_ALCHEMY_CONN", &database),
        ]);
        command
    }
}
