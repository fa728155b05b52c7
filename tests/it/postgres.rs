//! What is particular to a store on PostgreSQL: workers on several machines, outages, TLS and the
//! move from SQLite. `make test` also runs the other tests of the engine on PostgreSQL.
//!
//! `INFILL_FLEET_PARTITIONS` sets the size of the fleet's backfill.

use rustix::process::Signal;
use serde_json::Value;

use crate::chaos::audit;
use crate::servers::make_certificate;
use crate::servers::postgres::Postgres;
use crate::support::*;

/// Starts infill with a temporary folder of its own. As on a machine of its own, no other process
/// can then see its lease file, so only the database can tell that it has died.
fn spawn_as_another_machine(project: &Project, args: &str) -> Process {
    let machine = project.path(&format!("machine-{}", fastrand::u64(..)));
    Process::of(project.command(&format!("{args} --json")).env("TMPDIR", machine))
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_fleet_loses_nothing_to_kills_freezes_and_a_restart_of_the_database() {
    let partitions: i64 =
        std::env::var("INFILL_FLEET_PARTITIONS").map_or(1_500, |count| count.parse().unwrap());
    let end = jiff::civil::date(2020, 1, 1).at(0, 0, 0, 0) + jiff::Span::new().hours(partitions);
    let project = Project::on_postgres(format!(
        "assets.a = {{ partitions = {{ every = 'hour', start = '2020', end = '{end}' }}, command = 'exec sh chaos.sh' }}"
    ));
    project.write("chaos.sh", audit::COMMAND);
    let mut servers =
        vec![spawn_as_another_machine(&project, SERVE), spawn_as_another_machine(&project, SERVE)];
    let mut workers: Vec<Process> =
        (0..4).map(|_| spawn_as_another_machine(&project, "worker --slots 4")).collect();
    project.json("launch a --concurrency 32");
    // Each partition adds a start and an end to the ledger.
    let until_tenths_done = |tenths: usize| {
        until("the backfill has got further", || {
            project.ledger().len() >= 2 * partitions as usize * tenths / 10
        });
    };

    until_tenths_done(1);
    drop(servers.pop());
    until_tenths_done(2);
    drop(workers.pop());
    until_tenths_done(3);
    project.freeze_at(&workers[0], FreezeAt::Rest);
    until_tenths_done(4);
    project.freeze_at(&workers[1], FreezeAt::AWrite);
    until_tenths_done(5);
    project.postgres().control("restart");
    (6..10).for_each(until_tenths_done);
    assert_eq!(tally(&project.json("wait 1")), format!("succeeded: {partitions} succeeded"));
    for frozen in &workers[..2] {
        frozen.signal(Signal::CONT);
        frozen.until_it_says("lost its lease");
    }

    let recorded = audit::run_states(&project, 1);
    assert_eq!(audit::check_ledger(&project.ledger(), &recorded), partitions as usize);
    assert!(
        project.run_processes().is_empty() && !servers[0].has_ended() && !workers[2].has_ended()
    );
    println!(
        "{partitions} partitions; {} runs were lost",
        recorded.values().filter(|state| *state == "lost").count()
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_killed_workers_reaper_hands_its_runs_on_without_waiting_out_the_lease() {
    let project = Project::on_postgres(daily("a", 2, ""));
    project.set("hold");
    project.json("launch a");
    let killed = spawn_as_another_machine(&project, "worker");
    project.until_started("a", 2);
    // With this the lease never expires by the clock, so only the reaper can end it.
    project.freeze_at(&killed, FreezeAt::Rest);
    project.query_store("UPDATE leases SET expires_at = now() + interval '1 day'");
    drop(killed);
    let _survivor = spawn_as_another_machine(&project, "worker");
    project.until_started("a", 4);
    project.unset("hold");
    project.until_tally(1, "succeeded: 2 succeeded");
    assert_eq!(project.started_sorted("a"), days([1, 1, 2, 2]));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_outage_keeps_finished_results_and_stops_the_runs_that_outlast_their_lease() {
    let project = Project::on_postgres(daily("a", 4, "command = 'echo printed; sh job.sh'"));
    project.set_all(&["hold", "hold-a-2024-01-04"]);
    project.json("launch a");
    let worker = spawn_as_another_machine(&project, "worker --until-idle");
    project.until_started("a", 4);
    let witness = spawn_as_another_machine(&project, &format!("{SERVE} --slots 0"));
    until("another process is watching", || witness.stdout().contains("url"));

    project.postgres().control("stop");
    project.unset("hold");
    worker.until_it_says("cannot be reached");
    assert_eq!(project.run("status").code, 4);
    until("the worker has stopped its last run", || project.run_processes().is_empty());
    project.unset("hold-a-2024-01-04");
    project.postgres().control("start");
    worker.wait().json(0);
    assert_eq!(
        (project.tally(1), project.started_sorted("a")),
        ("succeeded: 4 succeeded".into(), days([1, 2, 3, 4, 4]))
    );
    assert_eq!(project.run("logs 1").stdout, "printed\n");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn dropped_connections_cost_no_run_and_notifications_come_back() {
    let project = Project::on_postgres(daily("a", 6, ""));
    project.set("hold");
    project.json("launch a");
    let worker = spawn_as_another_machine(&project, "worker --until-idle");
    project.until_started("a", 4);
    // The id of the server process behind the one connection that listens for notifications.
    let listener = || {
        let sql = "SELECT pid FROM pg_stat_activity WHERE query LIKE 'LISTEN%'";
        project.postgres().query(sql).parse::<u32>().ok()
    };
    let first_listener = until_some("the worker listens", listener);
    project.postgres().query("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name LIKE 'infill %'");
    until("the worker listens again", || listener().is_some_and(|id| id != first_listener));
    project.unset("hold");
    worker.wait().json(0);
    assert_eq!(project.started_sorted("a"), days(1..=6));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn tls_is_verified_and_a_password_is_never_printed() {
    let server = Postgres::start("fsync = off");
    for name in ["server", "impostor"] {
        make_certificate(&server.path(""), name);
        server.own(&format!("{name}.key"));
    }
    server.query("ALTER ROLE infill PASSWORD 'right-secret'");
    server.query("ALTER SYSTEM SET ssl = on");
    std::fs::write(server.path("pg_hba.conf"), "hostssl all all 127.0.0.1/32 scram-sha-256\n")
        .unwrap();
    server.control("restart");

    let project = Project::on_sqlite(daily("a", 2, ""));
    let run = |password: &str, mode: &str, authority: &str| {
        let url = server.url().replace("infill@", &format!("infill:{password}@"));
        let url = format!("{url}?sslmode={mode}&sslrootcert={authority}");
        // The system's authorities are those in this file, which has only the impostor's.
        let mut run = project.command("run a --all --json");
        Finished::of(run.env("INFILL_STORE", url).env("SSL_CERT_FILE", server.path("impostor.crt")))
    };
    let [right, impostor] =
        ["server.crt", "impostor.crt"].map(|name| server.path(name).display().to_string());
    for (refused, expected) in [
        (run("wrong-secret", "verify-full", &right), "refused the sign-in"),
        (run("right-secret", "verify-full", &impostor), "sslrootcert"),
        (run("right-secret", "require", &impostor), "invalid peer certificate"),
        (run("right-secret", "verify-full", "system"), "invalid peer certificate"),
    ] {
        assert!(refused.code == 4 && !refused.stderr.contains("secret"), "{}", refused.stderr);
        assert_says(refused.stderr, expected);
    }
    for mode in ["verify-full", "require", "allow"] {
        assert_eq!(tally(&run("right-secret", mode, &right).json(0)), "succeeded: 2 succeeded");
    }
    std::fs::copy(&right, &impostor).unwrap();
    run("right-secret", "verify-full", "system").json(0);
}

#[test]
fn a_url_with_several_hosts_is_refused_by_name() {
    let mut project = Project::on_sqlite(daily("a", 1, ""));
    project.env.push(("INFILL_STORE", "postgres://u:secret@127.0.0.1:1,127.0.0.1:2/d".to_owned()));
    let refusal = project.refuses("status");
    assert_says(&refusal, "names several hosts");
    assert!(!refusal.contains("secret"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_default_pgbouncer_serves_the_store_a_sql_asset_and_its_scan() {
    let settings = "sql = 'a.sql'\ndatabase = '${INFILL_STORE}'\nscan.query = 'SELECT day, 0.1::float8 FROM days'";
    let project = Project::on_postgres(daily_without_command("a", 2, settings)).behind_pgbouncer();
    project.write("a.sql", "INSERT INTO days VALUES (:start_date)");
    project.json("status");
    project.postgres().query("CREATE TABLE days AS SELECT date '2024-01-01' AS day");
    project.json("scan");
    assert_eq!(tally(&project.json("run a")), "succeeded: 1 succeeded");
    assert_eq!(project.grid("a"), "##");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn connections_that_a_failover_leaves_read_only_are_replaced() {
    let project = Project::on_postgres(daily("a", 2, ""));
    let worker = project.spawn("worker");
    project.json("launch a -p 2024-01-01");
    project.json("wait 1");
    // The sessions that are open turn read-only, as on a demoted primary, while new ones can write.
    let server = project.postgres();
    server.query("ALTER ROLE infill SET default_transaction_read_only = off");
    server.query("ALTER SYSTEM SET default_transaction_read_only = on");
    server.query("SELECT pg_reload_conf()");
    project.json("launch a -p 2024-01-02");
    assert_eq!(tally(&project.json("wait 2")), "succeeded: 1 succeeded");
    worker.signal(Signal::TERM);
    let said = worker.wait().stderr;
    assert!(!said.contains("read-only"), "{said}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_newer_store_and_another_programs_tables_are_refused_untouched() {
    let project = Project::on_postgres(daily("a", 1, ""));
    let server = project.postgres();
    server.query("CREATE TABLE customers ()");
    assert_says(project.run("run a").stderr, "some other program's database");
    assert_eq!(server.query("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"), "1");

    server.query("CREATE SCHEMA backfills");
    let in_schema = |args| {
        Finished::of(
            project
                .command(args)
                .env("INFILL_STORE", server.url() + "?options=-csearch_path%3Dbackfills"),
        )
    };
    in_schema("status --json").json(0);
    server.query("INSERT INTO backfills.infill_migrations VALUES (999)");
    assert_says(in_schema("run a").stderr, "written by a newer infill");
    assert_eq!(server.query("SELECT revision FROM backfills.counters"), "0");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_half_built_weather_example_moves_to_postgresql_whole_and_finishes_there() {
    let (mut project, server) = (crate::weather::example(), Postgres::start("fsync = off"));
    project.exits(1, "run * -p 2013-01..2013-06");
    project.json("run hourly_readings -p 2013-04-01 --all");
    project.json("mark daily_weather -p 2013-05-05 --as stale");
    project.json("launch * --param bad_readings=drop");
    let failed_run = project.json("backfills 1")["failures"][0]["run"].clone();
    let questions = [
        "status",
        "backfills",
        "backfills 1",
        "backfills 3",
        "runs 1",
        &format!("logs {failed_run}"),
        "partitions weekly_trend",
        "why daily_weather 2013-02-12|EWR",
        "why weekly_trend 2013-04-03|JFK",
        "why daily_weather 2013-05-05|LGA",
        "plan * --all",
    ];
    let answers =
        |project: &Project| questions.iter().map(|args| project.json(args)).collect::<Vec<Value>>();
    let before = answers(&project);

    let copy = format!("store copy {}", server.url());
    let worker = project.spawn("worker --assets monthly_report");
    until("the store knows of the worker", || {
        !project.run("backfills 3").stdout.contains("start `infill serve`")
    });
    assert_says(project.refuses(&copy), "stop every server and worker first");
    worker.signal(Signal::TERM);
    worker.wait().json(0);
    assert_eq!(project.json(&copy)["tables"]["backfills"], 3);
    assert_says(project.refuses(&copy), "in use already");

    std::fs::remove_dir_all(project.path(".infill")).unwrap();
    project.env.push(("INFILL_STORE", server.url()));
    assert_eq!(answers(&project), before);
    assert_eq!(project.json("run --backfill 3")["state"], "succeeded");
    assert_eq!(column(&project.json("status"), "materialized"), column(&before[0], "total"));
}
