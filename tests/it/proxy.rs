//! `deploy/nginx.conf`, with real nginx, TLS and curl.

#![cfg(feature = "ssr")]

use crate::servers::make_certificate;
use crate::servers::postgres::{free_port, output_of};
use crate::support::*;

struct Nginx {
    _process: Process,
    url: String,
}

impl Nginx {
    /// Changes only the addresses and paths, and takes up the lines for single sign-on if asked.
    fn start(project: &Project, server: &Server, with_sso: bool) -> Self {
        make_certificate(&project.path(""), "infill");
        let (port, here) = (free_port(), project.path("").display().to_string());
        let mut site = include_str!("../../deploy/nginx.conf")
            .replace("listen 443", &format!("listen 127.0.0.1:{port}"))
            .replace("127.0.0.1:3000", &server.address)
            .replace("/etc/nginx/", &here);
        if with_sso {
            site = site.replace("#sso ", "").replace("X-Forwarded-User \"\"", "X-Unused \"\"");
        }
        let user = if rustix::process::geteuid().is_root() { "user root;" } else { "" };
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|it| format!("{it}_temp_path {it};"))
            .concat();
        project.write(
            "nginx.conf",
            format!("{user} daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {temporary}\n{site}}}"),
        );
        let mut process = Process::of(project.program("nginx").args([
            "-p",
            &here,
            "-c",
            "nginx.conf",
            "-e",
            "stderr",
        ]));
        until("nginx listens", || {
            assert!(!process.has_ended());
            std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        Self { _process: process, url: format!("https://127.0.0.1:{port}") }
    }

    /// As a browser on another machine would.
    fn curl(&self, project: &Project, path: &str) -> std::process::Command {
        let mut curl = project.program("curl");
        curl.args(
            "-sS -N --cacert infill.crt --interface 127.0.0.9 -b jar -c jar --noproxy *".split(' '),
        );
        curl.args(["-H", &format!("Origin: {}", self.url), &format!("{}{path}", self.url)]);
        curl
    }
}

#[test]
#[ignore = "needs nginx"]
fn behind_nginx_a_browser_signs_in_launches_and_hears_of_it() {
    let mut project =
        Project::new(format!("server.trusted_proxies = ['127.0.0.1']\n{}", daily("a", 2, "")));
    let token = project.token("ada", "operator");
    let server = Server::start(&project, 1);
    let nginx = Nginx::start(&project, &server, false);
    let signed_in =
        output_of(nginx.curl(&project, "/sign-in").args(["-i", "-d", &format!("token={token}")]));
    assert_says(signed_in, "; HttpOnly; SameSite=Lax; Secure");

    let events = Process::of(&mut nginx.curl(&project, "/ui/events"));
    until("the stream opens", || events.stdout().contains("data:"));
    let form =
        ["-L", "-H", "Accept: text/html", "-H", "X-Forwarded-For: 192.0.2.1", "-d", "asset=a"];
    assert_says(output_of(nginx.curl(&project, "/ui/launch").args(form)), "launched by ada");
    until("it tells of the change", || events.stdout().matches("data:").count() > 1);

    project.env.extend([("INFILL_TOKEN", token), ("SSL_CERT_FILE", "infill.crt".to_owned())]);
    project.json(&format!("wait 1 --server {}", nginx.url));
    let events = project.json(&format!("activity --server {}", nginx.url));
    assert_eq!([&events[1]["action"], &events[1]["address"]], ["launch", "127.0.0.9"]);
    project.env.pop();
    assert_says(project.run(&format!("status --server {}", nginx.url)).stderr, "certificate");
}

#[test]
#[ignore = "needs nginx"]
fn nginx_vouches_for_the_user_whom_it_checked_and_for_no_other() {
    let project = Project::new(
        "[server]\ntrusted_proxies = ['127.0.0.1']\nsso = { user_header = 'X-Forwarded-User', operators = ['ada'] }",
    );
    project.write("infill.htpasswd", "ada:{PLAIN}one\nbo:{PLAIN}two\n");
    let server = Server::start(&project, 0);
    let me = |nginx: &Nginx, user: &str| {
        output_of(nginx.curl(&project, "/api/v1/me").args([
            "-u",
            user,
            "-H",
            "X-Forwarded-User: ada",
        ]))
    };
    assert_says(me(&Nginx::start(&project, &server, false), "ada:one"), r#""status":401"#);
    let nginx = Nginx::start(&project, &server, true);
    assert_says(me(&nginx, "ada:one"), r#""name":"ada","role":"operator""#);
    assert_says(me(&nginx, "bo:two"), r#""name":"bo","role":"viewer""#);
    assert_says(me(&nginx, "ada:wrong"), "401 Authorization Required");
}
