//! Webhooks, which announce that a backfill has ended or has paused by itself.

use rustix::process::Signal;

use crate::servers::endpoint::{Endpoint, Response};
use crate::servers::programs::output_of;
use crate::support::*;

/// A project with these settings for webhooks, in which `${HOOK}` is the receiver's URL.
fn project_with_webhooks(receiver: &Endpoint, webhooks: &str) -> Project {
    let mut project =
        Project::new(format!("project.name = 'shop'\n{webhooks}\n{}", daily("a", 3, "")));
    project.env.push(("HOOK", receiver.url.clone()));
    project
}

#[test]
fn an_end_and_an_automatic_pause_are_announced_with_a_signature_or_in_slacks_format() {
    let receiver = Endpoint::start(|_| Response::status("204 No Content"));
    let project = project_with_webhooks(
        &receiver,
        "server.url = 'https://infill.example.com'
        webhooks.plain = { url = '${HOOK}/plain', secret = 'signing-key' }
        webhooks.chat = { url = '${HOOK}/T0/hidden-path', format = 'slack', on = ['paused'] }
        webhooks.off = { url = '${UNSET:-}' }",
    );
    project.exits(3, "run a --trial 1 --name <!channel>~&~co");
    project.json("resume 1");
    // A pause that a person asks for is not announced.
    project.json("pause 1");
    project.json("run --backfill 1");

    let plain = receiver.received("POST /plain");
    assert_eq!(
        plain.iter().map(|request| request.json()["event"].clone()).collect::<Vec<_>>(),
        ["backfill.paused", "backfill.succeeded"]
    );
    assert_eq!(plain[1].json()["backfill"], project.json("backfills")[0]);
    let (time, signature) =
        plain[1].headers["infill-signature"].trim_start_matches("t=").split_once(",v1=").unwrap();
    project.write("signed", format!("{time}.{}", plain[1].body));
    let expected = output_of(project.program("openssl").args([
        "dgst",
        "-sha256",
        "-r",
        "-hmac",
        "signing-key",
        "signed",
    ]));
    assert_eq!(signature, &expected[..64]);

    let [chat] = &receiver.received("POST /T0")[..] else {
        panic!("Slack was not told exactly once")
    };
    let expected = "<https://infill.example.com/backfills/1|Backfill 1> (&lt;!channel&gt; &amp; co) of shop paused itself\n\
        a: 1 succeeded, 2 pending\nthe trial built 1 partition";
    assert_says(chat.json()["text"].as_str().unwrap(), expected);
    assert!(["hidden-path", "signing-key"].iter().all(|secret| !project.stored().contains(secret)));
}

#[test]
fn a_delivery_is_retried_across_a_kill_under_one_id() {
    let receiver = Endpoint::start(|request| {
        Response::status(if request.line == "POST /up" { "200 OK" } else { "503 Down" })
    });
    let mut project = project_with_webhooks(&receiver, "webhooks.w.url = '${HOOK}'");
    project.json("launch a");
    project.json("cancel 1");
    let worker = project.spawn("worker");
    worker.until_it_says("the webhook `w` failed: it answered 503 Service Unavailable; a server or worker tries again in 2.0 s");
    worker.signal(Signal::KILL);
    worker.wait();

    // The successors post to another path, so that no last request of the killed worker can be
    // taken for one of theirs.
    project.env.push(("HOOK", format!("{}/up", receiver.url)));
    let _workers = [project.spawn("worker"), project.spawn("worker")];
    receiver.until_received("POST /up", 1);
    project.json("launch a");
    let delivered = receiver.until_received("POST /up", 2);
    assert_eq!(
        [&delivered[0].json()["event"], &delivered[1].json()["event"]],
        ["backfill.cancelled", "backfill.succeeded"]
    );
    let mut failed = receiver.received("POST");
    failed.retain(|request| request.line != "POST /up");
    assert!(failed.len() >= 2);
    for request in failed {
        assert_eq!(request.body, delivered[0].body);
        assert_eq!(request.headers["infill-delivery"], delivered[0].headers["infill-delivery"]);
    }
}

#[test]
fn a_receiver_that_never_answers_holds_up_no_backfill() {
    let receiver = Endpoint::start(|_| Response::Never);
    let project = project_with_webhooks(&receiver, "webhooks.w.url = '${HOOK}'");
    // A delivery is given up after 10 s, which no setting changes. So all that is slow to start is
    // started beforehand, and only the runs themselves have to fit in that time.
    project.set_all(&["hold-a-2024-01-01", "hold-a-2024-01-02"]);
    project.json("launch a -p 2024-01-01");
    project.json("launch a -p 2024-01-02.. --concurrency 1");
    let worker = project.spawn("worker");
    project.until_started("a", 2);
    project.unset("hold-a-2024-01-01");
    receiver.until_received("POST", 1);

    project.unset("hold-a-2024-01-02");
    assert_eq!(tally(&project.json("wait 2")), "succeeded: 2 succeeded");
    assert!(!worker.stderr().contains("did not answer"));
}

#[test]
fn a_webhook_that_is_gone_is_given_up_at_once() {
    for (format, status, is_given_up) in [
        ("slack", "404 Not Found", true),
        ("json", "410 Gone", true),
        ("json", "404 Not Found", false),
    ] {
        let receiver = Endpoint::start(move |_| Response::status(status));
        let webhook = format!("webhooks.w = {{ url = '${{HOOK}}', format = '{format}' }}");
        let project = project_with_webhooks(&receiver, &webhook);
        let said = project.run("run a").stderr;
        assert_says(
            said,
            if is_given_up { "gave up on the webhook `w` after 1 attempt" } else { "tries again" },
        );
    }
}
