//! What a run's output means for its partitions, however a tool wrote it.

use std::sync::Arc;

use infill_config::{Config, Secrets};
use infill_core::catalog::{Catalog, KeyLists};
use infill_core::partition::{PartitionSpace, Span};
use infill_core::status::PartitionOutcome;
use infill_core::time::UnixSeconds;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::RunOutput;
use crate::connector::BuildResult;

const BUILT: PartitionOutcome = PartitionOutcome::with_data(None);
const START_OF_2014: UnixSeconds = UnixSeconds(1_388_534_400);

/// The space of an asset whose `partitions` are as given, in TOML.
fn space_with(partitions: &str) -> Arc<PartitionSpace> {
    let config = Config::parse(&format!("assets.a.partitions = {partitions}"), START_OF_2014);
    Catalog::new(config.unwrap().project, &KeyLists::new()).assets[0].space.clone()
}

/// Reads `text` as the output of a run of 1 to 3 March at JFK.
fn read(text: impl AsRef<[u8]>, exit: &PartitionOutcome) -> BuildResult {
    let space = space_with("{ every = 'day', start = '2013-03-01', keys = ['EWR', 'JFK'] }");
    let was_cut_short = *exit == PartitionOutcome::Interrupted;
    RunOutput::parse(text.as_ref(), &space, &Span::new(1, 0..3), was_cut_short, &Secrets::default())
        .into_result(exit)
}

fn outcomes(text: impl AsRef<[u8]>, exit: &PartitionOutcome) -> Vec<PartitionOutcome> {
    read(text, exit).partitions.into_iter().map(|report| report.outcome).collect()
}

fn failed(error: &str) -> PartitionOutcome {
    PartitionOutcome::Failed { error: error.to_owned() }
}

#[test]
fn a_partition_with_its_own_status_keeps_it_whatever_the_exit() {
    let text = r#"{"partition": "2013-03-01|JFK", "status": "materialized"}
                  {"partition": "2013-03-02|JFK", "status": "failed", "error": "bad row"}"#;
    for exit in [BUILT, failed("exit code 1"), PartitionOutcome::Interrupted] {
        assert_eq!(outcomes(text, &exit), [BUILT, failed("bad row"), exit]);
    }
}

#[test]
fn a_line_without_a_partition_speaks_for_the_whole_run() {
    assert_eq!(
        outcomes(r#"{"status": "failed", "error": "no rows"}"#, &BUILT),
        vec![failed("no rows"); 3]
    );
    assert_eq!(
        outcomes(r#"{"status": "materialized"}"#, &failed("exit code 1")),
        vec![failed("exit code 1"); 3]
    );

    let text = r#"{"metadata": {"rows": 1, "source": "s3"}, "data_version": "v1"}
                  {"partition": "2013-03-02|JFK", "metadata": {"rows": 2}, "data_version": "v2"}"#;
    let results = read(text, &BUILT).partitions;
    assert_eq!(
        serde_json::json!(results[1].metadata),
        serde_json::json!({"rows": 2, "source": "s3"})
    );
    let versions =
        ["v1", "v2", "v1"].map(|version| PartitionOutcome::with_data(Some(version.to_owned())));
    assert_eq!(outcomes(text, &BUILT), versions);
}

#[test]
fn costs_add_up_and_the_whole_runs_replaces_its_partitions() {
    let parts = "{\"partition\": \"2013-03-01\", \"cost\": 0.5}\n{\"partition\": \"2013-03-02\", \"cost\": 0.25}\n";
    assert_eq!(read(parts, &BUILT).cost, Some(0.75));
    assert_eq!(read(format!("{parts}{{\"cost\": 1}}\n{{\"cost\": 2}}"), &BUILT).cost, Some(3.0));
    assert_eq!(read("", &BUILT).cost, None);
}

#[test]
fn lines_as_tools_write_them_read_like_clean_ones() {
    let clean = "{\"partition\": \"2013-03-02|JFK\", \"status\": \"failed\", \"error\": \"x\", \"cost\": 2}\n";
    let edits = [
        ("{", "\u{FEFF}{"),
        ("{", "\n  {"),
        ("\n", "\r\n\r\n"),
        ("\n", ""),
        ("failed", " Failed"),
        ("status", "Status"),
        ("2013-03-02|JFK", "2013/3/2"),
        ("2013-03-02|JFK", "2013-03-02 00:00:00|JFK"),
        ("2}", "\"2.0\", \"metadata\": null, \"data_version\": \"\"}"),
    ];
    let utf16: Vec<u8> =
        format!("\u{FEFF}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in
        edits.map(|(from, to)| clean.replace(from, to).into_bytes()).into_iter().chain([utf16])
    {
        assert_eq!(
            (outcomes(&bytes, &BUILT), read(&bytes, &BUILT).cost),
            (vec![BUILT, failed("x"), BUILT], Some(2.0))
        );
    }
}

#[test]
fn a_line_that_cannot_be_understood_fails_the_run_and_is_quoted() {
    let lines = [
        ("rows=24", "is not a JSON object"),
        (r#"{"stauts": "failed"}"#, "did you mean `status`?"),
        (r#"{"status": "ok"}"#, "not \"materialized\", \"empty\" or \"failed\""),
        (r#"{"cost": -1}"#, "not a number, 0 or more"),
        (r#"{"metadata": 3}"#, "not an object"),
        (r#"{"partition": "2013-03-09"}"#, "does not name one partition of this run"),
        (r#"{"partition": "2013-03-01|EWR"}"#, "does not name one partition of this run"),
        (r#"{"partition": "03/02/2013"}"#, "ambiguous"),
    ];
    for (line, cause) in lines {
        for outcome in outcomes(
            format!("{{\"partition\": \"2013-03-01\", \"status\": \"materialized\"}}\n{line}\n"),
            &BUILT,
        ) {
            let PartitionOutcome::Failed { error } = outcome else { panic!("{line} passed") };
            assert!(
                error.starts_with(&format!("line 2 of $INFILL_OUTPUT, `{line}`,"))
                    && error.contains(cause),
                "{error}"
            );
        }
    }
}

#[test]
fn what_is_said_of_a_large_run_cannot_multiply_without_bound() {
    let space = space_with("{ every = 'hour', start = '2013' }");
    let text = serde_json::json!({ "metadata": { "dump": "x".repeat(900_000) } }).to_string();
    let output = RunOutput::parse(
        text.as_bytes(),
        &space,
        &Span::new(0, 0..8000),
        false,
        &Secrets::default(),
    );
    assert!(output.problem().unwrap().contains("report less"));
    assert!(output.into_result(&BUILT).partitions.iter().all(|result| result.metadata.is_empty()));
}

#[test]
fn half_a_last_line_is_forgiven_only_when_the_run_was_cut_short() {
    let text =
        "{\"partition\": \"2013-03-01\", \"status\": \"materialized\"}\n{\"partition\": \"2013-0";
    assert_eq!(
        outcomes(text, &PartitionOutcome::Interrupted),
        [BUILT, PartitionOutcome::Interrupted, PartitionOutcome::Interrupted]
    );
    assert!(matches!(outcomes(text, &BUILT)[0], PartitionOutcome::Failed { .. }));
}

/// Mostly fragments of real lines, which get further into the parser than random bytes do.
fn garbled_output() -> impl Strategy<Value = Vec<u8>> {
    const FRAGMENTS: &[&[u8]] = &[
        b"{",
        b"}",
        b"\n",
        b"\"partition\":",
        b"\"cost\":",
        b"1e999",
        b"\"2013\"",
        b"\"\"",
        b",",
        b"\xFF\xFE",
        b"[",
        b"null",
    ];
    let piece = prop_oneof![
        9 => prop::sample::select(FRAGMENTS).prop_map(<[u8]>::to_vec),
        1 => any::<u8>().prop_map(|byte| vec![byte]),
    ];
    prop::collection::vec(piece, 0..8).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_bytes_give_one_result_for_each_partition(bytes in garbled_output()) {
        prop_assert_eq!(outcomes(bytes, &BUILT).len(), 3);
    }
}
