//! `accept`, and the options that keep a mark from vouching for more than was meant.

use serde_json::json;

use crate::support::*;

/// Of the ten days of `orders`, which SQL builds, seven are fresh, one is stale by late data and two
/// are missing. `report` reads the first three.
fn with_debts() -> Project {
    let project = Project::new(
        daily_without_command("raw", 10, "")
            + &daily_without_command(
                "orders",
                10,
                "depends_on = ['raw']\ndatabase = 'shop.db'\nsql = 'orders.sql'",
            )
            + &daily("report", 3, "depends_on = ['orders']"),
    );
    project.write("orders.sql", "SELECT 1");
    project.json("mark raw --as materialized");
    project.json("run orders+ -p ..2024-01-08");
    project.json("mark raw -p 2024-01-08 --as materialized");
    assert_eq!(project.grids("orders report"), "#######u.. ###");
    project
}

#[test]
fn a_comment_changes_nothing_and_accepting_a_real_edit_keeps_every_debt() {
    let project = with_debts();
    project.write("orders.sql", "-- One order.\nSELECT 1");
    assert_eq!(project.grid("orders"), "#######u..");
    project.write("orders.sql", "SELECT 0 + 1");
    assert_eq!(project.json("accept orders --dry-run")["partitions"], 8);
    assert_eq!(project.grids("orders report"), "cccccccc.. uuu");

    let accepted = project.json("accept orders --reason same~rows,~other~words");
    assert_eq!((&accepted["partitions"], &accepted["still_stale"]), (&json!(8), &json!(1)));
    assert_eq!(project.grids("orders report"), "#######u.. ###");
    let entry = &project.json("why orders 2024-01-01")["history"][0];
    assert_eq!(
        [&entry["what"], &entry["by"], &entry["reason"]],
        ["accepted", "tester", "same rows, other words"]
    );
    assert_eq!(
        project.json("activity")[0]["detail"],
        "accepted 8 partitions of orders: same rows, other words"
    );
    project.write("orders.sql", "SELECT 1");
    assert_eq!(project.grid("orders"), "cccccccc..");
}

#[test]
fn accepting_clears_lost_inputs_but_no_mark() {
    let project = with_debts();
    project.edit("infill.toml", "depends_on = ['raw']", "");
    project.json("mark orders -p 2024-01-07 --as stale");
    assert_eq!(project.grid("orders"), "######mn..");
    assert_eq!(project.json("accept orders")["partitions"], 1);
    assert_eq!(project.grid("orders"), "######m#..");
}

#[test]
fn with_nothing_to_accept_it_says_so_and_changes_nothing() {
    let project = with_debts();
    let activity = project.json("activity");
    let finished = project.run("accept *");
    assert_eq!(finished.code, 0);
    assert_says(finished.stdout, "Nothing to accept");
    assert_eq!((project.json("activity"), project.grid("orders")), (activity, "#######u..".into()));
    assert_says(
        project.refuses(&format!("accept orders --reason {}", "x".repeat(1001))),
        "the limit is 1,000 characters",
    );
}

#[test]
fn a_mark_warns_of_what_it_turns_green_and_can_be_narrowed_tried_and_explained() {
    let project = with_debts();
    let tried = project.json("mark orders --as materialized --dry-run");
    assert_eq!((&tried["partitions"], &tried["leaves_stale"]), (&json!(10), &json!(3)));
    assert_says(&tried["warnings"], "turns 2 missing or failed partitions green");
    assert_eq!(project.grids("orders report"), "#######u.. ###");

    let marked = project.json("mark orders --as materialized --only stale --reason fixed~by~hand");
    assert_eq!((&marked["partitions"], &marked["warnings"]), (&json!(1), &json!([])));
    assert_eq!(project.grids("orders report"), "########.. ###");
    assert_eq!(project.json("why orders 2024-01-08")["history"][0]["reason"], "fixed by hand");
    assert_says(&project.json("activity")[0]["detail"], ": fixed by hand");
}

#[cfg(feature = "ssr")]
#[test]
fn accepting_and_marking_work_through_a_server() {
    let project = with_debts();
    project.write("orders.sql", "SELECT 2");
    let server = Server::start(&project, 0);
    let request = json!({ "assets": ["orders"], "partitions": "2024-01-01", "reason": "fine" });
    assert_eq!(server.post("/api/v1/acceptances", request).json(200)["partitions"], 1);
    let remotely = |args: &str| project.json(&format!("--server http://{} {args}", server.address));
    assert_eq!(remotely("accept orders -p 2024-01-02")["partitions"], 1);
    assert_eq!(remotely("mark orders --as empty --only missing --reason closed")["partitions"], 2);
    assert_eq!(project.grid("orders"), "##cccccc##");
    assert_eq!(remotely("why orders 2024-01-10")["empty"], true);
}
