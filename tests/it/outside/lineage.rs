//! OpenLineage events, as they really come: late, twice, out of order, compressed or with no end.

use serde_json::{Value, json};

use super::{states, until_clocks_can_tell};
use crate::servers::programs::output_of;
use crate::servers::python_programs;
use crate::support::*;

const CLIENT: &str = r#"
import sys
from datetime import UTC, datetime
from openlineage.client import OpenLineageClient
from openlineage.client.event_v2 import Job, OutputDataset, Run, RunEvent, RunState
from openlineage.client.facet_v2 import error_message_run, nominal_time_run

url, token, state, day = sys.argv[1:]
transport = {"type": "http", "url": url, "compression": "gzip", "auth": {"type": "api_key", "apiKey": token}}
facets = {"nominalTime": nominal_time_run.NominalTimeRunFacet(f"2024-01-0{day}T00:00:00Z", f"2024-01-0{int(day) + 1}T00:00:00Z")}
if state == "FAIL":
    facets["errorMessage"] = error_message_run.ErrorMessageRunFacet("no rows came", "python")
OpenLineageClient(config={"transport": transport}).emit(RunEvent(
    eventType=RunState[state], eventTime=datetime.now(UTC).isoformat(), producer="https://example.com/loader",
    run=Run(f"0190b2f0-0000-7000-8000-00000000000{day}", facets), job=Job("nightly", "load"),
    outputs=[OutputDataset("postgres://db:5432", "shop.public.a")]))
"#;

fn chain() -> Project {
    let reader = daily("b", 3, "depends_on = ['a']\ndataset = { namespace = 'db', name = 'b' }");
    Project::new(daily("a", 3, "dataset = 'shop.public.a'") + &reader)
}

/// An event of a run that writes one day of January, at a time of day on 1 February.
fn event(kind: &str, run: &str, at: &str, output: &str, day: u32) -> Value {
    let nominal = json!({ "nominalStartTime": format!("2024-01-{day:02}T00:00:00Z"), "nominalEndTime": format!("2024-01-{:02}T00:00:00Z", day + 1) });
    json!({
        "eventType": kind,
        "eventTime": if at == "now" { jiff::Timestamp::now().to_string() } else { format!("2024-02-01T{at}Z") },
        "run": { "runId": run, "facets": { "nominalTime": nominal } },
        "job": { "namespace": "nightly", "name": run },
        "outputs": [{ "namespace": "db", "name": if output == "a" { "SHOP.PUBLIC.A" } else { output } }],
    })
}

fn send(server: &Server, event: Value) -> Value {
    server.post("/api/v1/lineage", event).json(200)
}

fn send_run(server: &Server, run: &str, [start, end]: [&str; 2], output: &str, day: u32) {
    send(server, event("START", run, start, output, day));
    send(server, event("COMPLETE", run, end, output, day));
}

#[test]
#[ignore = "needs the OpenLineage client"]
fn the_python_client_turns_cells_running_green_and_red() {
    let project = chain();
    let token = project.token("loader", "operator");
    let server = Server::start(&project, 0);
    let emit = |state: &str, day: &str| {
        let mut python =
            project.program(python_programs("airflow").join("python").to_str().unwrap());
        output_of(python.args([
            "-c",
            CLIENT,
            &format!("http://{}", server.address),
            &token,
            state,
            day,
        ]));
    };
    emit("START", "1");
    assert_says(
        server.ask("GET /assets/a", &[&format!("Authorization: Bearer {token}")], "").body,
        "fill running",
    );
    emit("COMPLETE", "1");
    emit("FAIL", "2");
    assert_eq!(
        (project.grid("a"), states(&project)),
        ("#F.".to_owned(), "succeeded failed".to_owned())
    );
    assert_says(project.json("why a 2024-01-02"), "no rows came");
}

#[test]
fn runs_are_judged_by_when_they_began_and_not_by_when_they_are_heard_of() {
    let project = chain();
    let server = Server::start(&project, 0);
    // Each reader is heard of before its input. They began after it, before its end, and too close to tell.
    for (day, start) in [(1, "03:00:00"), (2, "01:30:00"), (3, "02:00:01")] {
        send_run(&server, &format!("b{day}"), [start, "04:00:00"], "b", day);
        send_run(&server, &format!("a{day}"), ["01:00:00", "02:00:00"], "a", day);
    }
    assert_eq!(project.grids("a b"), "### #uu");

    // Neither a repeat nor an older failure changes anything.
    assert_eq!(send(&server, event("COMPLETE", "a1", "02:00:00", "a", 1))["partitions"], 0);
    send(&server, event("START", "a1", "01:00:00", "a", 1));
    send(&server, event("FAIL", "older", "00:10:00", "a", 1));
    assert_eq!(project.grids("a b"), "### #uu");
    assert_eq!(
        column(&project.json("why a 2024-01-01")["history"], "what"),
        ["materialized", "failed"]
    );

    // A start that comes after its end shows that the run overlapped another.
    send(&server, event("COMPLETE", "slow", "05:00:00", "b", 2));
    assert_eq!(project.grid("b"), "##u");
    send(&server, event("START", "slow", "03:00:00", "b", 2));
    assert_eq!(project.grid("b"), "#iu");

    // What infill has built since stands, and so does its reader.
    project.json("run * --all");
    send_run(&server, "late", ["06:00:00", "07:00:00"], "a", 1);
    assert_eq!(project.grids("a b"), "### ###");
}

#[test]
fn only_a_run_that_was_seen_running_after_an_edit_clears_the_cause_code() {
    let project = Project::new(daily("a", 4, "dataset = 'shop.public.a'\nversion = 'one'"));
    project.json("run a -p ..2024-01-02");
    project.edit("infill.toml", "one", "two");
    assert_eq!(project.grid("a"), "cc..");
    let server = Server::start(&project, 0);
    until_clocks_can_tell();
    send_run(&server, "live", ["now", "now"], "a", 1);
    send(&server, event("COMPLETE", "adopted", "now", "a", 2));
    send_run(&server, "before the edit", ["01:00:00", "02:00:00"], "a", 3);
    send(&server, event("COMPLETE", "after the edit", "now", "a", 4));
    assert_eq!(project.grid("a"), "#cc#");
}

#[test]
fn a_run_with_no_end_holds_its_partition_until_it_is_given_up() {
    let project = Project::new(
        daily("a", 2, "dataset = 'shop.public.a'")
            + &daily("brief", 1, "dataset = 'brief'\ntimeout = '1s'"),
    );
    project.json("mark * --as materialized");
    let server = Server::start(&project, 2);
    until_clocks_can_tell();
    let run = send(&server, event("START", "stuck", "now", "a", 1))["run"].clone();
    project.json("launch a --all");
    project.until_tally(1, "running: 1 pending, 1 succeeded");
    assert_eq!(project.json(&format!("outside {run} --end"))["state"], "interrupted");
    project.json("wait 1");
    // It was still at work after all, and so it overlapped the backfill.
    send(&server, event("COMPLETE", "stuck", "now", "a", 1));
    assert_eq!(project.grid("a"), "i#");

    send(&server, event("START", "silent", "now", "brief", 1));
    until("its silence has outlasted the asset's timeout", || project.grid("brief") == "i");
    send(&server, event("COMPLETE", "silent", "now", "brief", 1));
    assert_eq!(project.grid("brief"), "#");
}

#[test]
fn an_output_that_matches_nothing_is_listed_with_the_line_that_would_match_it() {
    let project = Project::new(daily("orders", 3, ""));
    let server = Server::start(&project, 0);
    let mut at_two = event("COMPLETE", "one", "03:00:00", "shop.orders", 1);
    at_two["run"]["facets"]["nominalTime"] = json!({ "nominalStartTime": "2024-01-01T02:00:00Z", "nominalEndTime": "2024-01-02T02:00:00Z" });
    let mut lines = Vec::new();
    for run in ["one", "two"] {
        at_two["run"]["runId"] = json!(run);
        send(&server, at_two.clone());
        lines.push(project.json("outside --unmatched")[0]["fix"].as_str().unwrap().to_owned());
        project.write("infill.toml", daily("orders", 3, &lines[lines.len() - 1]));
        assert_eq!(project.grid("orders"), "...");
    }
    assert_eq!(
        lines[0],
        "dataset = { namespace = \"db\", name = \"shop.orders\" }  # under [assets.orders]"
    );
    assert_says(&lines[1], "picks = \"start\"");
    (at_two["run"]["runId"], at_two["eventTime"]) = (json!("three"), json!("2024-02-02T03:00:00Z"));
    send(&server, at_two);
    assert_eq!(
        (project.grid("orders"), project.json("outside --unmatched")),
        ("#..".to_owned(), json!([]))
    );
}

#[test]
fn an_event_from_inside_a_run_of_infills_own_is_left_to_that_run() {
    let project = Project::new(daily(
        "a",
        1,
        "dataset = 'shop.public.a'\ncommand = 'echo $INFILL_PARENT_RUN > name'",
    ));
    let server = Server::start(&project, 0);
    project.json("run a");
    let mut inner = event("COMPLETE", "inner", "now", "a", 1);
    inner["job"]["name"] = json!(project.read("name").trim());
    assert_eq!(
        (send(&server, inner)["partitions"].clone(), project.grid("a")),
        (json!(0), "#".to_owned())
    );
}

#[test]
fn a_malformed_or_oversized_event_is_refused_and_nothing_is_recorded() {
    let project = chain();
    let server = Server::start(&project, 0);
    for (pointer, value, field) in [
        ("/eventTime", json!("last night"), "`eventTime`"),
        ("/eventType", json!("DONE"), "`eventType`"),
        ("/run", Value::Null, "`run` is missing"),
        ("/run/runId", json!(7), "`run.runId`"),
        ("/outputs/0/name", json!(""), "`outputs[0].name`"),
        (
            "/run/facets/nominalTime/nominalStartTime",
            json!("soon"),
            "`run.facets.nominalTime.nominalStartTime`",
        ),
    ] {
        let mut malformed = event("COMPLETE", "one", "02:00:00", "a", 1);
        *malformed.pointer_mut(pointer).unwrap() = value;
        assert_says(server.post("/api/v1/lineage", malformed).problem(400), field);
    }
    assert_says(
        server.ask("POST /api/v1/lineage", &["Content-Encoding: gzip"], "{}").problem(400),
        "gzip",
    );
    let post = format!(
        "curl -s --noproxy '*' -H 'Content-Encoding: gzip' --data-binary @- http://{}/api/v1/lineage",
        server.address
    );
    assert_says(
        project.shell(&format!("head -c 50000000 /dev/zero | gzip | {post}")),
        "The limit is 10 MB",
    );
    assert_eq!((project.grid("a"), states(&project)), ("...".to_owned(), String::new()));
}
