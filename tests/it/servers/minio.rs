//! A MinIO server with one bucket, `lake`, which speaks the protocol of S3.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::ports::ReservedPort;
use super::programs::output_of;
use crate::support::{Process, until};

pub const ACCESS_KEY: &str = "tester";
pub const SECRET_KEY: &str = "only-for-this-test";

/// It is killed when this is dropped.
pub struct Minio {
    _process: Process,
    folder: TempDir,
    port: ReservedPort,
}

impl Minio {
    pub fn start() -> Self {
        // MinIO flushes each object, which takes minutes for thousands of them unless they are in memory.
        let folder = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap();
        let port = ReservedPort::new();
        let mut command = Command::new("minio");
        command
            .arg("server")
            .arg(folder.path().join("data"))
            .args(["--address", &port.address().to_string()]);
        command.env("HOME", folder.path()).envs([
            ("MINIO_ROOT_USER", ACCESS_KEY),
            ("MINIO_ROOT_PASSWORD", SECRET_KEY),
            ("MINIO_BROWSER", "off"),
            ("MINIO_UPDATE", "off"),
        ]);
        let minio = Self { _process: Process::of(&mut command), folder, port };
        until("MinIO has made the bucket", || {
            minio.request("PUT", "").output().unwrap().status.success()
        });
        minio
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    pub fn put(&self, key: &str, content: &str) {
        output_of(self.request("PUT", key).args(["--data-binary", content]));
    }

    pub fn delete(&self, key: &str) {
        output_of(&mut self.request("DELETE", key));
    }

    /// Uploads the folder `name` in `parent`, as one archive that MinIO unpacks.
    pub fn put_folder(&self, parent: &Path, name: &str) {
        let archive = self.folder.path().join("upload.tar");
        let pack = format!("find {name} -type f | tar -cf \"$0\" -T -");
        output_of(Command::new("sh").args(["-c", &pack]).arg(&archive).current_dir(parent));
        let mut request = self.request("PUT", "upload.tar");
        output_of(
            request
                .args(["--header", "X-Amz-Meta-Snowball-Auto-Extract: true", "--upload-file"])
                .arg(archive),
        );
    }

    fn request(&self, method: &str, key: &str) -> Command {
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--show-error", "--fail", "--noproxy", "*", "--request", method]);
        curl.args([
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "--user",
            &format!("{ACCESS_KEY}:{SECRET_KEY}"),
        ]);
        curl.args(["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]);
        curl.arg(format!("http://{}/lake/{key}", self.address()));
        curl
    }
}
