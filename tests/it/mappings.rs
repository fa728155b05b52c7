//! Dependencies that count in a unit of the calendar, or that map one asset's keys to another's.

use crate::support::*;

/// The first and last key that a partition reads of its first input.
fn reads(project: &Project, partition: &str) -> String {
    let why = project.json(&format!("why {partition}"));
    format!("{}..{}", column(&why["upstream"], "first")[0], column(&why["upstream"], "last")[0])
}

#[test]
fn a_report_reads_the_month_to_date_or_the_month_before() {
    let reading = |name: &str, how: &str| {
        daily(name, 70, &format!("batch = 70\ndepends_on = [{{ asset = 'sales', {how} }}]"))
    };
    let project = Project::new(
        daily_without_command("sales", 70, "")
            + &reading("running", "to_date = 'month'")
            + &reading("compared", "offsets = [-1, -1], unit = 'month'"),
    );
    assert_eq!(reads(&project, "running 2024-02-10"), "2024-02-01..2024-02-10");
    assert_eq!(reads(&project, "compared 2024-03-01"), "2024-02-01..2024-02-29");
    assert_says(&project.json("why running 2024-02-10")["upstream"], "the month to date");

    project.json("mark sales --as materialized");
    project.json("run *");
    project.json("mark sales -p 2024-02-27 --as materialized");
    let stale = column(&project.json("plan running compared")["assets"], "selection");
    assert_eq!(stale, ["2024-02-27..2024-02-29", "2024-03-01..2024-03-10"]);

    // An edit that stops reading that day must not hide what it made stale.
    project.edit("infill.toml", "to_date = 'month'", "offsets = [0, 0]");
    assert_eq!(project.json("status running")[0]["stale"], 3);
}

const REGIONS: &str = "[defaults]
command = 'sh job.sh'
[assets.countries]
partitions.keys = ['de', 'fr', 'us-east', 'us-west']
[assets.regions]
partitions.keys = ['eu', 'us']
depends_on = [{ asset = 'countries', keys = { eu = ['de', 'fr'], us = 'us-*' } }]";

#[test]
fn a_key_reads_the_keys_that_are_mapped_to_it() {
    let project = Project::new(REGIONS);
    assert_eq!(project.json("check")["warnings"].to_string(), "[]");
    assert_eq!(tally(&project.json("run +regions -p us")), "succeeded: 3 succeeded");
    project.json("run *");
    project.json("run countries -p us-west --all");
    assert_eq!(project.grid("regions"), "#u");
    project.json("run *");

    // The region still holds the rows of a country that leaves both its asset and the mapping.
    project.write("infill.toml", REGIONS.replace(", 'fr'", ""));
    assert_eq!(project.grid("regions"), "n#");
}

#[test]
fn check_warns_of_keys_that_read_nothing() {
    let warnings = |from: &str, to: &str| {
        Project::new(REGIONS.replace(from, to)).json("check")["warnings"].clone()
    };
    let unmapped = warnings(", keys = { eu = ['de', 'fr'], us = 'us-*' }", "");
    assert_says(&unmapped[0], "no key of regions matches one of countries");
    assert_says(unmapped[0].as_str().unwrap(), r#"keys = { "eu" = ["de"] }"#);
    assert_says(
        warnings("us = 'us-*'", "us = 'usa-*'"),
        "`usa-*`, which matches no key of countries",
    );
    assert_says(warnings("us = 'us-*'", "usa = 'us-*'"), "`usa`, which is no key of regions");
}

#[test]
fn a_mapping_that_cannot_be_is_refused_with_its_line() {
    let cases = [
        ("asset = 'a', to_date = 'month', offsets = [-1, 0]", "cannot go with `offsets`"),
        ("asset = 'a', unit = '2w'", "hour, day, week, month, quarter or year"),
        ("asset = 'a', unit = 'year', offsets = [-9000, 0]", "over the limit of 1,200"),
        ("asset = 'a', keys = { x = ['y'] }", "needs keys at both ends"),
        ("asset = 'b', to_date = 'week'", "this makes a cycle, b -> b"),
        ("asset = 'b', unit = 'hour', offsets = [-1, 0]", "this makes a cycle, b -> b"),
    ];
    for (dependency, expected) in cases {
        let project = Project::new(
            daily("b", 3, &format!("depends_on = [{{ {dependency} }}]")) + &daily("a", 3, ""),
        );
        let refusal = project.refuses("check");
        assert_says(&refusal, "infill.toml:4");
        assert_says(&refusal, expected);
    }
}
