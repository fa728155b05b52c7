//! Real nginx with `deploy/nginx.conf`, in front of one test's server.

use std::process::Command;

use super::make_certificate;
use super::ports::ReservedPort;
use crate::support::{Process, Project, Server, in_repository, until};

/// Who checks a visitor's identity.
#[derive(PartialEq)]
pub enum SignIn {
    /// infill does, by its tokens. This is the file as it ships.
    ByToken,
    /// nginx does, by the file's lines for single sign-on, which ship commented out.
    ByProxy,
}

/// A running nginx, which is killed when this is dropped.
pub struct Nginx {
    _process: Process,
    _port: ReservedPort,
    pub url: String,
}

impl Nginx {
    /// Changes only the file's addresses and paths. Its certificate is the project's `infill.crt`.
    pub fn start(project: &Project, server: &Server, sign_in: SignIn) -> Self {
        make_certificate(&project.path(""), "infill");
        let (port, folder) = (ReservedPort::new(), project.path("").display().to_string());
        let mut site = std::fs::read_to_string(in_repository("deploy/nginx.conf"))
            .unwrap()
            .replace("127.0.0.1:3000", &server.address)
            .replace("listen 443", &format!("listen {}", port.address()))
            .replace("/etc/nginx/", &folder);
        if sign_in == SignIn::ByProxy {
            site = site.replace("#sso ", "").replace("X-Forwarded-User \"\"", "X-Unused \"\"");
        }
        project.write("nginx.conf", whole_configuration(&site));
        let args = ["-p", &folder, "-c", "nginx.conf", "-e", "stderr"];
        let mut process = Process::of(project.program("nginx").args(args));
        until("nginx listens", || {
            assert!(!process.has_ended(), "nginx ended before it listened");
            port.has_listener()
        });
        Self { url: format!("https://{}", port.address()), _process: process, _port: port }
    }

    /// Prepares a request as a browser on another machine would make it: from an address of its
    /// own, with an `Origin`, and with the cookies of its earlier requests.
    pub fn curl(&self, project: &Project, path: &str) -> Command {
        let mut curl = project.program("curl");
        curl.args(
            "-sS -N --cacert infill.crt --interface 127.0.0.9 -b jar -c jar --noproxy *".split(' '),
        );
        curl.args(["-H", &format!("Origin: {}", self.url), &format!("{}{path}", self.url)]);
        curl
    }
}

/// Wraps a site in the settings that keep nginx in the foreground, in one process and in one folder.
fn whole_configuration(site: &str) -> String {
    let user = if rustix::process::geteuid().is_root() { "user root;" } else { "" };
    let temporary_folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|module| format!("{module}_temp_path {module};"))
        .concat();
    format!(
        "{user} daemon off; master_process off; pid nginx.pid; events {{}}
         http {{ access_log off; {temporary_folders}\n{site}}}"
    )
}
