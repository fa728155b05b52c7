//! Who may use a server, by tokens, sessions and single sign-on, and the record of who did what.

#![cfg(feature = "ssr")]

use std::io::Read;

use serde_json::{Value, json};

use crate::support::*;

/// The header that presents a token.
fn bearer(token: &str) -> String {
    format!("Authorization: Bearer {token}")
}

/// The `Cookie` header of a new session.
fn sign_in(server: &Server, token: &str) -> String {
    let answer = server.ask("POST /sign-in", &[], &format!("token={token}"));
    format!("Cookie: {}", answer.header("set-cookie").split(';').next().unwrap())
}

/// Who the server takes a caller with these headers for, such as `ada viewer`. If it refuses the
/// caller, this is the status, such as `401`.
fn identity(server: &Server, headers: &[&str]) -> String {
    let answer = server.ask("GET /api/v1/me", headers, "");
    if answer.status != 200 {
        return answer.status.to_string();
    }
    let caller = answer.json(200);
    format!("{} {}", caller["name"].as_str().unwrap_or("anyone"), caller["role"].as_str().unwrap())
}

#[test]
fn the_first_token_locks_a_running_server_and_revoking_the_last_does_not_open_it() {
    let project = Project::new(daily("a", 1, ""));
    let server = Server::start(&project, 0);
    assert_eq!(identity(&server, &[]), "anyone operator");
    let token = project.token("ada", "viewer");
    assert_eq!(
        [identity(&server, &[]), identity(&server, &[&bearer(&token)])],
        ["401", "ada viewer"]
    );
    assert_says(project.refuses("token create ada --role operator"), "already");
    assert_eq!(column(&project.json("token list"), "name"), ["ada"]);

    project.json("token revoke ada");
    assert_eq!([identity(&server, &[]), identity(&server, &[&bearer(&token)])], ["401", "401"]);
    assert_eq!(project.json("token list"), json!([]));
    project.json("token reset");
    assert_eq!(identity(&server, &[]), "anyone operator");
}

#[test]
fn another_address_than_loopback_needs_access_and_never_falls_open() {
    let project = Project::new(daily("a", 1, ""));
    assert_says(
        project.refuses("serve --listen 0.0.0.0:0"),
        "run `infill token create NAME --role operator` first",
    );
    assert!(!project.path(".infill").exists());
    project.json("status");
    project.refuses("serve --listen 0.0.0.0:0");

    let token = bearer(&project.token("ada", "operator"));
    let server = Server::of(project.spawn("serve --listen 0.0.0.0:0"));
    assert_eq!(identity(&server, &[&token, "Host: any.name"]), "ada operator");
    assert_says(
        server.ask("GET /sign-in", &["Host: any.name"], "").body,
        "Add it to `url` or `hosts`",
    );
    project.json("token reset");
    assert_eq!(identity(&server, &[]), "401");
}

#[test]
fn a_session_ends_on_signing_out_and_with_its_token_as_do_its_streams() {
    let project = Project::new(daily("a", 1, ""));
    let token = project.token("ada", "operator");
    let server = Server::start(&project, 0);
    let page = server.ask("GET /assets/a?p=2024", &["Accept: text/html"], "");
    assert_eq!(page.header("location"), "/sign-in?next=%2Fassets%2Fa%3Fp%3D2024");
    let answer = server.ask("POST /sign-in", &[], &format!("token={token}&next=%2Fassets%2Fa"));
    assert_eq!(answer.header("location"), "/assets/a");
    assert_says(answer.header("set-cookie"), "; HttpOnly; SameSite=Lax");

    let (first, second) = (sign_in(&server, &token), sign_in(&server, &token));
    let stored = project.stored();
    let token_secret = token.strip_prefix("infill_").unwrap();
    let (_cookie_name, session_secret) = first.split_once('=').unwrap();
    assert!(stored.contains("ada"));
    assert!(!stored.contains(token_secret) && !stored.contains(session_secret));
    server.ask("POST /sign-out", &[&first], "");
    assert_eq!(
        [identity(&server, &[&first]), identity(&server, &[&second])],
        ["401", "ada operator"]
    );

    let mut streams =
        [&second, &bearer(&token)].map(|header| server.send("GET /ui/events", &[header], ""));
    for stream in &mut streams {
        let mut status = [0; 12];
        stream.read_exact(&mut status).unwrap();
        assert!(status.ends_with(b"200"));
    }
    project.json("token revoke ada");
    for stream in streams {
        let reader = std::thread::spawn(|| std::io::read_to_string(stream));
        until("the stream ends", || reader.is_finished());
    }
    assert_eq!(identity(&server, &[&second]), "401");
}

#[test]
fn wrong_tokens_are_throttled_by_address_while_sessions_go_on() {
    let project =
        Project::new(format!("server.trusted_proxies = ['127.0.0.1']\n{}", daily("a", 1, "")));
    let token = project.token("ada", "operator");
    let server = Server::start(&project, 0);
    let session = sign_in(&server, &token);
    for guess in 0..5 {
        // The client wrote the first address, so only the last, which the proxy added, counts.
        let from = format!("X-Forwarded-For: 10.1.1.{guess}, 192.0.2.1");
        assert_eq!(server.ask("POST /sign-in", &[&from], &format!("token=a{guess}")).status, 401);
        assert_eq!(identity(&server, &[&from, &bearer(&format!("b{guess}"))]), "401");
    }
    let from = "X-Forwarded-For: 192.0.2.1";
    let refused = server.ask("POST /sign-in", &[from], &format!("token={token}"));
    assert!(refused.status == 429 && refused.header("retry-after").parse::<u32>().is_ok());
    assert_eq!(identity(&server, &[from, &bearer(&token)]), "429");
    assert_eq!(identity(&server, &[from, &session]), "ada operator");
    assert_eq!(identity(&server, &["X-Forwarded-For: 192.0.2.2", &bearer(&token)]), "ada operator");
}

#[test]
fn a_proxys_headers_sign_people_in_only_from_its_address() {
    let project = Project::new(
        "[server]
        trusted_proxies = ['127.0.0.1']
        [server.sso]
        user_header = 'X-User'
        groups_header = 'X-Groups'
        operators = ['ada@example.com', 'group:data']
        viewers = ['*@example.com']",
    );
    let server = Server::start(&project, 0);
    let cases: [(&[&str], &str); 9] = [
        (&["X-User: Ada@example.com"], "Ada@example.com operator"),
        (&["X-User: bo", "X-Groups: sales, data"], "bo operator"),
        (
            &["X-User: cy@example.com", "Authorization: Bearer the.proxys.own"],
            "cy@example.com viewer",
        ),
        (&["X-User: di@elsewhere.example"], "403"),
        (&["X-User: group:data"], "403"),
        (&["X-User: ada@example.com", "X-User: cy@example.com"], "401"),
        (&["X-User: ada@example.com", "Host: rebound.example"], "403"),
        (
            &["X-User: ada@example.com", "Host: rebound.example", "Authorization: Bearer infill_x"],
            "401",
        ),
        (&[], "401"),
    ];
    for (headers, expected) in cases {
        assert_eq!(identity(&server, headers), expected, "{headers:?}");
    }
    project.edit("infill.toml", "127.0.0.1", "10.0.0.0/8");
    until("the header counts for nothing", || identity(&server, cases[0].0) == "401");
    project.edit("infill.toml", "trusted_proxies", "# trusted_proxies");
    assert_says(project.refuses("check"), "`sso` needs `trusted_proxies`");
}

#[test]
fn another_site_can_post_to_neither_the_api_nor_a_server_function() {
    let project = Project::new(daily("a", 1, ""));
    let server = Server::start(&project, 0);
    for header in [
        "Origin: https://evil.example",
        "Origin: null",
        "Sec-Fetch-Site: cross-site",
        "Sec-Fetch-Site: same-site",
    ] {
        assert_says(
            server.ask("POST /api/v1/backfills", &[header], r#"{"assets":["a"]}"#).problem(403),
            "another site",
        );
        assert_eq!(server.ask("POST /ui/launch", &[header], "asset=a").status, 403);
    }
    assert_says(
        server.ask("GET /api/v1/assets", &["Host: rebound.example"], "").problem(403),
        "only to localhost",
    );
    assert_eq!(project.json("backfills"), json!([]));
}

#[test]
fn every_change_is_recorded_with_who_and_from_where_and_exports_safely() {
    let mut project = Project::new(daily("a", 3, "params.mode = 'x'"));
    let token = project.token("ada", "operator");
    let server = Server::start(&project, 0);
    let (token, session) = (bearer(&token), sign_in(&server, &token));
    // This project trusts no proxy, so the address in this header must not be recorded.
    let headers = [&*token, "X-Forwarded-For: 192.0.2.1"];
    let launch = json!({ "assets": ["a"], "partitions": "2024-01", "params": { "mode": "x;=1+1\n@SUM(\"A\")" } });
    server.ask("POST /api/v1/backfills", &headers, &launch.to_string()).json(201);
    server.ask("POST /ui/pause", &[&session], "id=1");
    server.ask("POST /api/v1/backfills/1/set", &headers, r#"{"priority": 2}"#);
    project.env.push(("INFILL_USER", "=cmd|calc".to_owned()));
    for args in ["resume 1", "cancel 1", "retry 1", "mark a --as materialized"] {
        project.json(args);
    }

    let events = server.ask("GET /activity.json", &[&session], "").json(200);
    assert_eq!(events, project.json("activity"));
    let line = |event: &Value| {
        ["action", "actor", "via"].map(|field| event[field].as_str().unwrap().to_owned()).join(" ")
    };
    assert_eq!(
        events.as_array().unwrap().iter().rev().map(line).collect::<Vec<_>>().join(", "),
        "token tester cli, sign-in ada dashboard, launch ada api, pause ada dashboard, set ada api, resume =cmd|calc cli, \
         cancel =cmd|calc cli, end infill engine, retry =cmd|calc cli, mark =cmd|calc cli"
    );
    assert_eq!(
        [&events[7]["address"], &events[7]["detail"]],
        [
            "127.0.0.1",
            "launched 3 partitions of a with -p 2024-01 --param 'mode=x;=1+1\n@SUM(\"A\")'"
        ]
    );

    // A spreadsheet would run a cell or a line that starts with `=` or `@` as a formula.
    let csv = server.ask("GET /activity.csv", &[&session], "").body;
    assert_eq!(csv, project.run("activity --csv").stdout);
    let rows: Vec<csv::StringRecord> =
        csv::Reader::from_reader(csv.as_bytes()).records().map(Result::unwrap).collect();
    assert_eq!((rows.len(), &rows[0][2]), (10, "'=cmd|calc"));
    assert_says(&rows[7][7], "mode=x;'=1+1\n'@SUM(\"A\")");
}

#[test]
fn a_job_that_repeats_a_revoked_token_locks_nobody_out() {
    let project = Project::new(daily("a", 1, ""));
    let (revoked, valid) = (project.token("cron", "operator"), project.token("ada", "operator"));
    project.json("token revoke cron");
    let server = Server::start(&project, 0);
    for _ in 0..25 {
        assert_eq!(identity(&server, &[&bearer(&revoked)]), "401");
    }
    assert_eq!(identity(&server, &[&bearer(&valid)]), "ada operator");
}

#[test]
fn a_session_under_the_cookie_name_without_a_port_still_counts() {
    let project = Project::new(daily("a", 1, ""));
    let token = project.token("ada", "operator");
    let server = Server::start(&project, 0);
    let session = sign_in(&server, &token);
    let (_, secret) = session.split_once('=').unwrap();
    let cookies = format!("Cookie: infill_session_1=of-another-store; infill_session={secret}");
    assert_eq!(identity(&server, &[&cookies]), "ada operator");
}
