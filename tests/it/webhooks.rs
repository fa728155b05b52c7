//! Notifications.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::Signal;

use crate::servers::endpoint::{Endpoint, Response};
use crate::servers::postgres::output_of;
use crate::support::*;

fn notifying(receiver: &Endpoint, webhooks: &str) -> Project {
    let mut project =
        Project::new(format!("project.name = 'shop'\n{webhooks}\n{}", daily("a", 3, "")));
    project.env.push(("HOOK", receiver.url.clone()));
    project
}

#[test]
fn an_end_and_a_pause_of_its_own_are_told_signed_or_in_slacks_format() {
    let receiver = Endpoint::start(|_| Response::status("204 No Content"));
    let project = notifying(
        &receiver,
        "server.url = 'https://infill.example.com'
        webhooks.plain = { url = '${HOOK}/plain', secret = 'signing-key' }
        webhooks.chat = { url = '${HOOK}/T0/hidden-path', format = 'slack', on = ['paused'] }
        webhooks.off = { url = '${UNSET:-}' }",
    );
    project.exits(3, "run a --trial 1 --name <!channel>~&~co");
    project.json("resume 1");
    project.json("pause 1");
    project.json("run --backfill 1");

    let plain = receiver.received("POST /plain");
    assert_eq!(
        plain.iter().map(|it| it.json()["event"].clone()).collect::<Vec<_>>(),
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
    let is_up = Arc::new(AtomicBool::new(false));
    let seen = is_up.clone();
    let receiver = Endpoint::start(move |_| {
        Response::status(if seen.load(Ordering::SeqCst) { "200 OK" } else { "503 Down" })
    });
    let project = notifying(&receiver, "webhooks.w.url = '${HOOK}'");
    project.json("launch a");
    project.json("cancel 1");
    let worker = project.spawn("worker");
    worker.until_it_says("the webhook `w` failed: it answered 503 Service Unavailable; a server or worker tries again in 2.0 s");
    worker.signal(Signal::KILL);
    worker.wait();

    let failures = receiver.received("POST").len();
    is_up.store(true, Ordering::SeqCst);
    let _workers = [project.spawn("worker"), project.spawn("worker")];
    receiver.until_received("POST", failures + 1);
    project.json("launch a");
    let all = receiver.until_received("POST", failures + 2);
    assert!(all[..=failures].iter().all(|it| it.body == all[0].body
        && it.headers["infill-delivery"] == all[0].headers["infill-delivery"]));
    assert_eq!(
        [&all[0].json()["event"], &all[failures + 1].json()["event"]],
        ["backfill.cancelled", "backfill.succeeded"]
    );
}

#[test]
fn a_receiver_that_never_answers_holds_up_no_backfill() {
    let receiver = Endpoint::start(|_| Response::Never);
    let project = notifying(&receiver, "webhooks.w.url = '${HOOK}'");
    let worker = project.spawn("worker");
    project.json("launch a -p 2024-01-01");
    receiver.until_received("POST", 1);
    project.json("launch a");
    assert_eq!(tally(&project.json("wait 2")), "succeeded: 2 succeeded");
    assert!(!worker.stderr().contains("did not answer"));
}
