//! A server behind the reverse proxy of `deploy/nginx.conf`, with real nginx, TLS and curl.

#![cfg(feature = "ssr")]

use crate::servers::nginx::{Nginx, SignIn};
use crate::servers::programs::output_of;
use crate::support::*;

#[test]
#[ignore = "needs nginx"]
fn behind_nginx_a_browser_signs_in_launches_and_hears_of_it() {
    let mut project =
        Project::new(format!("server.trusted_proxies = ['127.0.0.1']\n{}", daily("a", 2, "")));
    let token = project.token("ada", "operator");
    let server = Server::start(&project, 1);
    let nginx = Nginx::start(&project, &server, SignIn::ByToken);
    let signed_in =
        output_of(nginx.curl(&project, "/sign-in").args(["-i", "-d", &format!("token={token}")]));
    assert_says(signed_in, "; HttpOnly; SameSite=Lax; Secure");

    let events = Process::of(&mut nginx.curl(&project, "/ui/events"));
    until("the stream opens", || events.stdout().contains("data:"));
    let form =
        ["-L", "-H", "Accept: text/html", "-H", "X-Forwarded-For: 192.0.2.1", "-d", "asset=a&p=*"];
    assert_says(output_of(nginx.curl(&project, "/ui/launch").args(form)), "Launched by ada");
    until("it tells of the change", || events.stdout().matches("data:").count() > 1);

    project.env.extend([("INFILL_TOKEN", token), ("SSL_CERT_FILE", "infill.crt".to_owned())]);
    project.json(&format!("wait 1 --server {}", nginx.url));
    let events = project.json(&format!("activity --server {}", nginx.url));
    assert_eq!([&events[1]["action"], &events[1]["address"]], ["launch", "127.0.0.9"]);
    // Without SSL_CERT_FILE, nothing vouches for the certificate.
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
    // Every request also claims to be from ada, in the header that only nginx may set.
    let identity = |nginx: &Nginx, user: &str| {
        output_of(nginx.curl(&project, "/api/v1/me").args([
            "-u",
            user,
            "-H",
            "X-Forwarded-User: ada",
        ]))
    };
    assert_says(
        identity(&Nginx::start(&project, &server, SignIn::ByToken), "ada:one"),
        r#""status":401"#,
    );
    let nginx = Nginx::start(&project, &server, SignIn::ByProxy);
    assert_says(identity(&nginx, "ada:one"), r#""name":"ada","role":"operator""#);
    assert_says(identity(&nginx, "bo:two"), r#""name":"bo","role":"viewer""#);
    assert_says(identity(&nginx, "ada:wrong"), "401 Authorization Required");
}
