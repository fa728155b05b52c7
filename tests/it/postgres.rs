//! What only PostgreSQL has. `make test` also runs the other tests of the engine on it.

use rustix::process::Signal;
use serde_json::Value;

use crate::chaos;
use crate::servers::make_certificate;
use crate::servers::postgres::Postgres;
use crate::support::*;

/// As if on a machine of its own, where no other process can see its lease file.
fn remote(project: &Project, args: &str) -> Process {
    let machine = project.path(&format!("machine-{}", fastrand::u64(..)));
    Process::of(project.command(&format!("{args} --json")).env("TMPDIR", machine))
}

#[test]
#[ignore = "needs PostgreSQL; `make test` runs it"]
fn a_fleet_loses_nothing_to_kills_freezes_and_a_restart_of_the_database() {
    let partitions: i64 =
        std::env::var("INFILL_FLEET_PARTITIONS").map_or(1_500, |it| it.parse().unwrap());
    let end = jiff::civil::date(2020, 1, 1).at(0, 0, 0, 0) + jiff::Span::new().hours(partitions);
    let project = Project::on_postgres(format!(
        "assets.a = {{ partitions = {{ every = 'hour', start = '2020', end = '{end}' }}, command = 'exec sh chaos.sh' }}"
    ));
    project.write("chaos.sh", chaos::COMMAND);
    let mut servers = vec![remote(&project, SERVE), remote(&project, SERVE)];
    let mut workers: Vec<Process> = (0..4).map(|_| remote(&project, "worker --slots 4")).collect();
    project.json("launch a --concurrency 32");
    let reach = |tenths: usize| {
        until("the backfill has got further", || {
            project.ledger().len() >= 2 * partitions as usize * tenths / 10
        });
    };

    reach(1);
    drop(servers.pop());
    reach(2);
    drop(workers.pop());
    reach(3);
    project.freeze(&workers[0], false);
    reach(4);
    project.freeze(&workers[1], true);
    reach(5);
    project.postgres().control("restart");
    (6..10).for_each(reach);
    assert_eq!(tally(&project.json("wait 1")), format!("succeeded: {partitions} succeeded"));
    for frozen in &workers[..2] {
        frozen.signal(Signal::CONT);
        frozen.until_it_says("lost its lease");
    }

    let recorded = chaos::runs(&project, 1).into_iter().collect();
    assert_eq!(chaos::check_ledger(&project.ledger(), &recorded), partitions as usize);
    assert!(
        project.run_processes().is_empty() && !servers[0].has_ended() && !workers[2].has_ended()
    );
    println!(
        "{partitions} partitions; {} runs were lost",
        recorded.values().filter(|it| *it == "lost").count()
    );
}

#[test]
#[ignore = "needs PostgreSQL; `make test` runs it"]
fn an_outage_keeps_finished_results_and_stops_the_runs_that_outlast_their_lease() {
    let project = Project::on_postgres(daily("a", 4, "command = 'echo printed; sh job.sh'"));
    ["hold", "hold-a-2024-01-04"].iter().for_each(|it| project.set(it));
    project.json("launch a");
    let worker = remote(&project, "worker --until-idle");
    project.until_started("a", 4);
    let witness = remote(&project, &format!("{SERVE} --slots 0"));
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
#[ignore = "needs PostgreSQL; `make test` runs it"]
fn dropped_connections_cost_no_run_and_notifications_come_back() {
    let project = Project::on_postgres(daily("a", 6, ""));
    project.set("hold");
    project.json("launch a");
    let worker = remote(&project, "worker --until-idle");
    project.until_started("a", 4);
    let listeners = || {
        project.postgres().query("SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'LISTEN%'")
    };
    until("it listens", || listeners() == "1");
    project.postgres().query("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name LIKE 'infill %'");
    until("it listens again", || listeners() == "1");
    project.unset("hold");
    worker.wait().json(0);
    assert_eq!(project.started_sorted("a"), days(1..=6));
}

#[test]
#[ignore = "needs PostgreSQL; `make test` runs it"]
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
    let run = |password: &str, authority: &str| {
        let url = server.url().replace("infill@", &format!("infill:{password}@"));
        let url =
            format!("{url}?sslmode=verify-full&sslrootcert={}", server.path(authority).display());
        Finished::of(project.command("run a --json").env("INFILL_STORE", url))
    };
    for (refused, expected) in [
        (run("wrong-secret", "server.crt"), "refused the sign-in"),
        (run("right-secret", "impostor.crt"), "sslrootcert"),
    ] {
        assert!(refused.code == 4 && !refused.stderr.contains("secret"), "{}", refused.stderr);
        assert_says(refused.stderr, expected);
    }
    assert_eq!(tally(&run("right-secret", "server.crt").json(0)), "succeeded: 2 succeeded");
}

#[test]
#[ignore = "needs PostgreSQL; `make test` runs it"]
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
#[ignore = "needs PostgreSQL; `make test` runs it"]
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
        |project: &Project| questions.iter().map(|it| project.json(it)).collect::<Vec<Value>>();
    let before = answers(&project);

    let copy = format!("store copy {}", server.url());
    let worker = project.spawn("worker --assets monthly_report");
    until("it is working", || !project.run("backfills 3").stdout.contains("start `infill serve`"));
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
