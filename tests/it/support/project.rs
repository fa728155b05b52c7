//! A project in a temporary folder: making one, and reading and writing its files.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::assert_says;
use crate::servers::pgbouncer::PgBouncer;
use crate::servers::postgres::Postgres;
use crate::servers::programs::output_of;
use crate::servers::python_programs;

/// The absolute path of a file or folder of this repository.
pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A folder in which a test runs infill. It is removed when this is dropped.
pub struct Project {
    _temporary_folder: TempDir,
    /// Where commands run: the temporary folder, or an example inside it.
    pub(super) folder: PathBuf,
    /// The value of `INFILL_NOW`, which decides which partitions exist.
    pub now: String,
    /// Further variables for every command. Of two with the same name, the later one counts.
    pub env: Vec<(&'static str, String)>,
    /// The server of the store, unless the store is SQLite.
    pub(super) postgres: Option<Postgres>,
    _pooler: Option<PgBouncer>,
}

impl Project {
    /// A project with this `infill.toml` and with `job.sh`, on the kind of store that
    /// `INFILL_TEST_STORE` names.
    pub fn new(config: impl AsRef<str>) -> Self {
        match std::env::var("INFILL_TEST_STORE").as_deref() {
            Ok("postgres") => Self::on_postgres(config),
            Ok("pgbouncer") => Self::on_postgres(config).behind_pgbouncer(),
            _ => Self::on_sqlite(config),
        }
    }

    /// Like [`Self::new`], for a test that only makes sense on SQLite.
    pub fn on_sqlite(config: impl AsRef<str>) -> Self {
        let project = Self::empty();
        project.write("infill.toml", config.as_ref());
        project.write("job.sh", include_str!("job.sh"));
        project
    }

    /// Like [`Self::new`], with the store on a PostgreSQL server of the project's own.
    pub fn on_postgres(config: impl AsRef<str>) -> Self {
        // In a long chaos run, up to a hundred killed workers wait behind one that froze with the write lock.
        let server = Postgres::start("fsync = off\nmax_connections = 200");
        Self {
            env: vec![("INFILL_STORE", server.url())],
            postgres: Some(server),
            ..Self::on_sqlite(config)
        }
    }

    /// Puts PgBouncer between infill and a store that is on PostgreSQL.
    pub fn behind_pgbouncer(mut self) -> Self {
        let pooler = PgBouncer::start(self.postgres());
        self.env.push(("INFILL_STORE", pooler.url()));
        Self { _pooler: Some(pooler), ..self }
    }

    /// A folder with no files, not even `infill.toml`.
    pub fn empty() -> Self {
        let temporary_folder = TempDir::new().unwrap();
        Self {
            folder: temporary_folder.path().to_owned(),
            _temporary_folder: temporary_folder,
            now: "2024-06-01T12:00:00Z".to_owned(),
            env: Vec::new(),
            postgres: None,
            _pooler: None,
        }
    }

    /// A copy of one of `examples/`. The others are beside it, since some read each other's data.
    pub fn example(name: &str) -> Self {
        let project = Self::empty();
        output_of(project.program("cp").arg("-R").arg(in_repository("examples/.")).arg("."));
        // Whoever has tried the example by hand has left a store in it.
        fs::remove_dir_all(project.path(name).join(".infill")).ok();
        Self { folder: project.path(name), ..project }
    }

    /// Puts `dbt`, and a `python` that has the examples' packages, on the project's PATH.
    pub fn with_python(mut self) -> Self {
        let path =
            format!("{}:{}", python_programs("dbt").display(), std::env::var("PATH").unwrap());
        self.env.extend([("PATH", path), ("DO_NOT_TRACK", "1".to_owned())]);
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// Replaces the file in one step, so that a running process never reads half of it.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(".draft"), contents).unwrap();
        fs::rename(self.path(".draft"), self.path(name)).unwrap();
    }

    /// The file's text, which is empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// Replaces the first `from` in the file, and fails if there is none.
    #[track_caller]
    pub fn edit(&self, name: &str, from: &str, to: &str) {
        assert_says(self.read(name), from);
        self.write(name, self.read(name).replacen(from, to, 1));
    }

    /// Makes an empty file, usually one of the switches that `job.sh` describes.
    pub fn set(&self, switch: &str) {
        self.write(switch, "");
    }

    /// Removes a switch or any other file, and fails if it is not there.
    pub fn unset(&self, switch: &str) {
        fs::remove_file(self.path(switch)).unwrap();
    }

    pub fn set_all(&self, switches: &[&str]) {
        switches.iter().for_each(|switch| self.set(switch));
    }

    pub fn unset_all(&self, switches: &[&str]) {
        switches.iter().for_each(|switch| self.unset(switch));
    }
}
