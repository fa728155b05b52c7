//! The other programs that tests run beside infill, all on loopback. `scripts/with-servers` and
//! `scripts/with-python` install them.
//!
//! Airflow and Kubernetes are slow to start, so all tests share one of each. Every other server is
//! started for one test.

pub mod airflow;
pub mod endpoint;
mod kubelet;
pub mod kubernetes;
pub mod minio;
#[cfg(feature = "ssr")]
pub mod nginx;
pub mod pgbouncer;
pub mod ports;
pub mod postgres;
pub mod programs;
mod shared;
pub mod tunnel;

use std::path::{Path, PathBuf};
use std::process::Command;

/// The folder of the programs in one of the environments that `scripts/with-python` installs.
pub fn python_programs(environment: &str) -> PathBuf {
    let environments =
        std::env::var("PYTHON_ENVIRONMENTS").expect("`make test` installs what this test needs");
    Path::new(&environments).join(environment).join("bin")
}

/// Makes `NAME.key` and a self-signed `NAME.crt` for 127.0.0.1.
pub fn make_certificate(folder: &Path, name: &str) {
    let args = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -keyout {name}.key -out {name}.crt \
         -subj /CN={name} -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
    );
    programs::output_of(Command::new("openssl").args(args.split(' ')).current_dir(folder));
}
