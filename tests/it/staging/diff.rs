//! `diff` agrees with a comparison that is made here, from the same rows.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::warehouse::Warehouse;
use crate::support::*;

/// The day of January, a label and an amount.
type Row = (u32, Option<&'static str>, Option<i64>);

/// Few values, so that duplicates are common, and some days with no rows.
fn random_rows(random: &mut fastrand::Rng) -> Vec<Row> {
    let labels = [None, Some("a"), Some("b,c"), Some("it's \"d\"")];
    (0..random.usize(..14))
        .map(|_| {
            (
                random.u32(1..=5),
                labels[random.usize(..4)],
                Some(random.i64(-1..3)).filter(|_| random.u8(..4) > 0),
            )
        })
        .collect()
}

/// Some rows are kept, some altered or repeated, and some new.
fn changed(rows: &[Row], random: &mut fastrand::Rng) -> Vec<Row> {
    let untouched_day = random.u32(1..=5);
    let mut changed: Vec<Row> = rows
        .iter()
        .flat_map(|row| {
            vec![*row; if row.0 == untouched_day { 1 } else { [0, 1, 1, 2][random.usize(..4)] }]
        })
        .collect();
    changed.extend(random_rows(random).into_iter().filter(|row| row.0 != untouched_day).take(3));
    random.shuffle(&mut changed);
    changed
}

fn assert_agrees(diff: &Value, before: &[Row], after: &[Row]) {
    let mut surpluses: BTreeMap<Row, i64> = BTreeMap::new();
    for (rows, weight) in [(before, -1), (after, 1)] {
        rows.iter().for_each(|row| *surpluses.entry(*row).or_default() += weight);
    }
    let differing_days =
        (1..=6).filter(|day| surpluses.iter().any(|(row, surplus)| row.0 == *day && *surplus != 0));
    let total = |sign: i64| surpluses.values().map(|surplus| (surplus * sign).max(0)).sum::<i64>();
    let asset = &diff["assets"][0];
    let counts =
        ["partitions", "changed", "rows_before", "rows_after", "rows_added", "rows_removed"]
            .map(|field| &asset[field]);
    assert_eq!(
        json!(counts),
        json!([6, differing_days.count(), before.len(), after.len(), total(1), total(-1)]),
        "{before:?} {after:?}"
    );

    let figures = |name: &str| {
        asset["columns"].as_array().unwrap().iter().find(|column| column["name"] == name).unwrap()
    };
    for (side, rows) in [("before", before), ("after", after)] {
        assert_eq!(
            figures("label")[format!("nulls_{side}")],
            rows.iter().filter(|row| row.1.is_none()).count()
        );
        assert_eq!(
            figures("amount")[format!("nulls_{side}")],
            rows.iter().filter(|row| row.2.is_none()).count()
        );
        assert_eq!(
            figures("amount")[format!("sum_{side}")].as_f64().unwrap_or(0.0),
            rows.iter().filter_map(|row| row.2).sum::<i64>() as f64
        );
        for sample in asset["samples"]
            .as_array()
            .unwrap()
            .iter()
            .map(|sample| &sample[side])
            .filter(|row| !row.is_null())
        {
            let is_it = |row: &Row| {
                *sample
                    == json!({ "day": format!("2024-01-0{}", row.0), "label": row.1, "amount": row.2.map(|amount| amount.to_string()) })
            };
            assert!(
                surpluses.iter().any(|(row, surplus)| is_it(row)
                    && (*surplus > 0) == (side == "after")
                    && *surplus != 0),
                "{sample}"
            );
        }
    }
}

#[test]
fn tables_are_compared_exactly() {
    for warehouse in Warehouse::of_each_kind() {
        warehouse.query("CREATE TABLE live (day date, label text, amount integer); CREATE TABLE wanted (day date, label text, amount integer)");
        let window = "WHERE day >= :start_date AND day < :end_date";
        warehouse.add_daily(
            "live",
            "batch = 4",
            &format!("DELETE FROM live {window}; INSERT INTO live SELECT * FROM wanted {window}"),
        );
        for seed in 0..8 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let before = random_rows(random);
            let after = changed(&before, random);
            let fill = |table: &str, rows: &[Row]| {
                let insert = |(day, label, amount): &Row| {
                    let label = label.map_or("NULL".to_owned(), |label| {
                        format!("'{}'", label.replace('\'', "''"))
                    });
                    format!(
                        "INSERT INTO {table} VALUES ('2024-01-0{day}', {label}, {});",
                        json!(amount)
                    )
                };
                format!("DELETE FROM {table}; {}", rows.iter().map(insert).collect::<String>())
            };
            warehouse.query(&(fill("live", &before) + &fill("wanted", &after)));
            assert_agrees(
                &warehouse.project.json(&format!("diff {}", warehouse.project.stage("live"))),
                &before,
                &after,
            );
        }
    }
}

#[test]
fn files_of_csv_and_json_lines_are_compared_exactly() {
    for (seed, extension) in (0..6).zip(["csv", "jsonl"].into_iter().cycle()) {
        let copy = format!(
            "command = 'cp wanted/$INFILL_PARTITION.{extension} $INFILL_ROOT/live/'\nwrites.path = 'live/{{{{ partition }}}}.{extension}'"
        );
        let (project, random) =
            (Project::new(daily("live", 6, &copy)), &mut fastrand::Rng::with_seed(seed));
        let before = random_rows(random);
        let after = changed(&before, random);
        for (folder, rows, day) in
            (1..=6).flat_map(|day| [("live", &before, day), ("wanted", &after, day)])
        {
            let mut own: Vec<&Row> = rows.iter().filter(|row| row.0 == day).collect();
            own.sort();
            let line = |(day, label, amount): &&Row| match extension {
                "csv" => format!(
                    "2024-01-0{day};{};{}\r\n",
                    label.map_or(String::new(), |label| format!(
                        "\"{}\"",
                        label.replace('"', "\"\"")
                    )),
                    amount.map_or(String::new(), |amount| amount.to_string())
                ),
                _ => format!(
                    "{}\n",
                    json!({ "day": format!("2024-01-0{day}"), "label": label, "amount": amount })
                ),
            };
            let header = if extension == "csv" { "\u{feff}day;label;amount\r\n" } else { "" };
            project.write(
                &format!("{folder}/2024-01-0{day}.{extension}"),
                format!("{header}{}", own.iter().map(line).collect::<String>()),
            );
        }
        project.stage("live");
        assert_agrees(&project.json("diff 1"), &before, &after);
    }
}

#[test]
#[ignore = "needs DuckDB"]
fn parquet_has_rows_and_other_files_have_none() {
    let write = "import duckdb, os; duckdb.sql(f\"copy (select range as id, {os.environ['INFILL_PARAM_AMOUNT']} as amount from range(3)) to '{os.environ['INFILL_ROOT']}/orders.parquet'\")";
    let assets = "[assets.orders]\ncommand = 'python write.py'\nparams.amount = '1'\nwrites = { path = 'orders.parquet', unique = 'id' }\n\
        [assets.notes]\ncommand = 'date > $INFILL_ROOT/notes.txt'\nwrites.path = 'notes.txt'";
    let project = Project::new(assets).with_python();
    project.write("write.py", write);
    project.json("run orders");
    project.stage("* --all --param amount=null");
    let [notes, orders] = ["notes", "orders"].map(|name| project.json(&format!("diff 2 {name}")));
    assert_eq!(
        (&notes["assets"][0]["changed"], &notes["assets"][0]["rows_after"]),
        (&json!(1), &Value::Null)
    );
    assert_eq!(
        orders["assets"][0]["samples"][0],
        json!({ "partition": "", "before": { "id": "0", "amount": "1" }, "after": { "id": "0", "amount": null } })
    );
    assert_eq!(column(&orders["findings"], "message"), ["orders now has only nulls in `amount`"]);
}

#[test]
fn a_diff_leads_with_what_is_suspicious_and_can_be_narrowed() {
    let warehouse = Warehouse::new(false).with_shop();
    let project = &warehouse.project;
    project.json("run *");
    warehouse.query("DELETE FROM raw WHERE amount = 20; UPDATE raw SET amount = NULL WHERE amount = 40; UPDATE raw SET amount = 55 WHERE amount = 50");
    project.stage("daily+ --all");
    let findings = [
        "daily lost all its rows in 1 partition (2 Jan 2024 for north)",
        "daily now has only nulls in `amount` in 1 partition (4 Jan 2024 for north)",
    ];
    assert_eq!(column(&project.json("diff 2 daily")["findings"], "message"), findings);
    let narrowed = project.json("diff 2 --exclude t*,balance,monthly -p 2024-01-05");
    assert_eq!(narrowed["digest"], project.json("diff 2")["digest"]);
    let row = |amount: &str| json!({ "day": "2024-01-05", "region": "north", "amount": amount });
    assert_eq!(
        narrowed["assets"][0]["samples"],
        json!([{ "partition": "2024-01-05|north", "before": row("50"), "after": row("55") }])
    );
    assert_says(project.run("diff 2 daily").stdout, "amount: sum 216 -> 161, nulls 0 -> 1");
    assert_says(project.refuses("diff 1"), "built the live data directly");
}
