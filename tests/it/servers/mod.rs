//! Real servers on loopback, each started for one test. `scripts/with-servers` installs them.

pub mod airflow;
pub mod endpoint;
pub mod kubernetes;
pub mod postgres;

use std::path::{Path, PathBuf};
use std::process::Command;

/// The folder of the programs in one of the environments that `scripts/with-python` installs.
pub fn python_programs(environment: &str) -> PathBuf {
    let all =
        std::env::var("PYTHON_ENVIRONMENTS").expect("`make test` installs what this test needs");
    Path::new(&all).join(environment).join("bin")
}

/// Makes `NAME.key` and a self-signed `NAME.crt` for 127.0.0.1.
pub fn make_certificate(dir: &Path, name: &str) {
    let args = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -keyout {name}.key -out {name}.crt \
         -subj /CN={name} -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
    );
    postgres::output_of(Command::new("openssl").args(args.split(' ')).current_dir(dir));
}
