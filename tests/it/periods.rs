//! Fiscal periods, the filters that templates have for time, and failures that will not heal.

use crate::support::*;

const FOUR_FOUR_FIVE: &str = "boundaries = [2024-01-01, '2024/01/29', 20240226, 2024-04-01]";

fn asset(name: &str, partitions: &str, settings: &str) -> String {
    format!("[assets.{name}]\npartitions = {{ {partitions} }}\ncommand = 'sh job.sh'\n{settings}\n")
}

#[test]
fn quarters_fiscal_years_fortnights_and_listed_periods_can_be_said_and_selected() {
    let cases = [
        ("every = 'quarter', start = 2023-01-01", "2023-05..2023-Q3", "2023-Q2 2023-Q3"),
        ("every = '12mo', start = 2021-02-01", "2023-01..2023-02", "2022-02-01 2023-02-01"),
        ("every = '2w', start = 2024-01-03", "2024-02", "2024-01-31 2024-02-14 2024-02-28"),
        (FOUR_FOUR_FIVE, "2024-02-25..", "2024-01-29 2024-02-26"),
    ];
    for (partitions, selection, keys) in cases {
        let project = Project::new(asset("a", partitions, ""));
        project.json(&format!("run a -p {selection} --concurrency 1"));
        assert_eq!(project.started("a").join(" "), keys);
        assert_eq!(
            column(&project.json("partitions a --only materialized"), "key").join(" "),
            keys
        );
    }
}

#[test]
fn a_listed_period_reads_its_days_and_a_further_date_changes_no_status() {
    let project = Project::new(
        daily("days", 121, "batch = 31") + &asset("close", FOUR_FOUR_FIVE, "depends_on = ['days']"),
    );
    assert_eq!(project.json("why close 2024-02-26")["upstream"][0]["count"], 35);
    project.json("run *");
    project.json("mark close -p 2024-01-01 --as materialized --reason checked");
    project.json("mark days -p 2024-02-25 --as materialized");
    assert_eq!(project.grid("close"), "#u#");

    project.edit("infill.toml", "2024-04-01]", "2024-04-01, 2024-04-29]");
    assert_eq!(project.grid("close"), "#u#.");
    assert_eq!(project.json("why close 2024-01-01")["history"][0]["reason"], "checked");
    assert_eq!(tally(&project.json("run close")), "succeeded: 2 succeeded");

    // Moving a date makes two partitions that were never built.
    project.edit("infill.toml", "20240226", "20240304");
    assert_eq!(project.grid("close"), "#..#");
}

#[test]
fn a_period_that_cannot_be_is_refused_with_its_line() {
    let cases = [
        ("boundaries = [2024-01-01]", "it takes two dates"),
        ("boundaries = []", "it takes two dates"),
        ("boundaries = [2024-02-01, 2024-01-01]", "2024-01-01 does not come after 2024-02-01"),
        ("boundaries = [2024-01-01, '03/04/2024']", "is ambiguous"),
        (
            "boundaries = [2024-01-01, 2024-02-01], start = 2024-01-01",
            "has both `start` and `boundaries`",
        ),
        ("every = '2w', start = 2024-01-01T06:00:00", "give the date alone"),
        ("every = '4000000000d', start = 2024-01-01", "over the limit of 100 years"),
        ("every = '0w', start = 2024-01-01", "is not a period"),
        ("every = '3mo'", "has no `start`"),
    ];
    for (partitions, expected) in cases {
        let refusal = Project::new(asset("a", partitions, "")).refuses("check");
        assert_says(&refusal, "infill.toml:2");
        assert_says(&refusal, expected);
    }
}

#[test]
fn filters_format_and_shift_times_in_the_assets_zone() {
    let cases = [
        ("2024-12-30", "start | strftime('%G-W%V')", "2025-W01"),
        ("2024-03-11", "start | shift('-1d')", "2024-03-10T00:00:00-05:00"),
        ("2024-03-11", "start | shift('-24h')", "2024-03-09T23:00:00-05:00"),
        ("2024-03-11", "start_utc | shift('-1d')", "2024-03-10T04:00:00Z"),
        ("2024-03-31", "start_date | shift('-1mo') | strftime('%d/%m')", "29/02"),
        ("2024-03-11", "(end | epoch) - (start_date | epoch)", "86400"),
        ("2024-03-11", "start | epoch", "1710129600"),
    ];
    for (day, expression, expected) in cases {
        let mut project = Project::new(format!(
            "[assets.a]\npartitions = {{ every = 'day', start = 2024-01-01, timezone = 'America/New_York' }}
            command = ['echo', \"{{{{ {expression} }}}}\"]"
        ));
        project.now = "2025-01-01T12:00:00Z".to_owned();
        project.json(&format!("run a -p {day}"));
        assert_eq!(project.json("logs 1")["text"], format!("{expected}\n"), "{expression}");
    }
}

#[test]
fn check_refuses_a_template_that_no_run_could_fill_in() {
    let cases = [
        ("{{ start | strftiem('%Y') }}", "did you mean `strftime`?"),
        ("{% if attempt == '9' %}{{ key | nothing }}{% endif %}", "`nothing` is not a filter"),
        ("{{ start | strftime }}", "missing argument"),
        ("{{ start | strftime('%!') }}", "is not a format for strftime"),
        ("{{ start | shift('yesterday') }}", "is not a length of time"),
        ("{{ start_date | shift('2h') }}", "is less than a date can show"),
    ];
    for (template, expected) in cases {
        let refusal =
            Project::new(daily("a", 1, &format!("env.X = \"{template}\""))).refuses("check");
        assert_says(&refusal, "infill.toml:4");
        assert_says(&refusal, expected);
    }
    let timeless = Project::new("[assets.a]\ncommand = ['echo', '{{ start | epoch }}']");
    assert_says(timeless.refuses("check"), "give the asset's `partitions` a period");
    // This one fails on made-up values, and works on the real ones.
    Project::new(daily("a", 1, "env.X = \"{{ {'a': 1}[asset] }} {{ partition | epoch }}\""))
        .json("run a");
}

#[test]
fn a_failure_that_will_not_heal_takes_no_further_attempt() {
    let project = Project::new(daily("a", 31, "retries = 4\nretry_delay = '1ms'"));
    project.write("output", r#"{"retry": false}"#);
    days(1..=6).iter().for_each(|day| project.set(&format!("fail-a-{day}")));
    assert_eq!(tally(&project.exits(1, "run a")), "failed: 6 failed, 25 succeeded");
    assert_eq!(project.started("a").len(), 31);

    // A retry by hand still takes them up, and without the field they get their attempts.
    project.unset("output");
    project.exits(1, "run --backfill 1 --max-failures 0");
    assert_eq!(project.started("a").len(), 31 + 6 * 5);
}
