//! Airflow's API server and scheduler, with a SQLite database of their own.

use std::path::Path;
use std::process::Command;

use rustix::process::{Signal, kill_process_group};

use super::postgres::{free_port, output_of};
use super::python_programs;
use crate::support::{Process, until};

pub const PASSWORD: &str = "open-sesame";

pub struct Airflow {
    pub port: u16,
    processes: [Process; 2],
}

impl Airflow {
    /// It reads the DAGs in `home/dags`.
    pub fn start(home: &Path) -> Self {
        let port = free_port();
        std::fs::write(
            home.join("simple_auth_manager_passwords.json.generated"),
            format!(r#"{{"admin": "{PASSWORD}"}}"#),
        )
        .unwrap();
        let airflow = |args: &str| {
            let mut command = Command::new(python_programs("airflow").join("airflow"));
            command.args(args.split(' ')).env("AIRFLOW_HOME", home).envs([
                ("AIRFLOW__API__HOST", "127.0.0.1"),
                ("AIRFLOW__API__PORT", &port.to_string()),
                ("AIRFLOW__API__BASE_URL", &format!("http://127.0.0.1:{port}")),
                ("AIRFLOW__API_AUTH__JWT_SECRET", &"only-for-this-test".repeat(4)),
                ("AIRFLOW__CORE__LOAD_EXAMPLES", "False"),
                ("AIRFLOW__CORE__PARALLELISM", "4"),
            ]);
            command
        };
        output_of(&mut airflow("db migrate"));
        output_of(&mut airflow("dags reserialize"));
        let mut processes = ["api-server", "scheduler --skip-serve-logs"]
            .map(|args| Process::of(&mut airflow(args)));
        until("Airflow listens", || {
            assert!(!processes.iter_mut().any(Process::has_ended));
            std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        Self { port, processes }
    }
}

impl Drop for Airflow {
    fn drop(&mut self) {
        for process in &self.processes {
            kill_process_group(process.pid(), Signal::KILL).ok();
        }
    }
}
