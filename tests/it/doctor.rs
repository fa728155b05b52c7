//! `infill doctor` tries what a project names, says how to mend each fault, and changes nothing. The tests
//! of Airflow, Kubernetes and object stores try it on their own servers.

use crate::servers::endpoint::{Endpoint, Response};
use crate::servers::ports::ReservedPort;
use crate::servers::postgres::Postgres;
use crate::support::*;

impl Project {
    /// A line for each thing of this kind that `infill doctor` tried: its state, name, detail and fix.
    pub fn diagnose(&self, kind: &str) -> String {
        let finished = self.run("doctor --json");
        let report = finished.json(finished.code);
        let checks = report["checks"].as_array().unwrap();
        let has_failure = checks.iter().any(|check| check["state"] == "failed");
        assert_eq!((finished.code != 0, report["ok"] == false), (has_failure, has_failure));
        let line = |check: &serde_json::Value| {
            assert_eq!(check["fix"].is_null(), check["state"] == "ok", "{check}");
            let [state, name, detail, fix] = ["state", "name", "detail", "fix"]
                .map(|field| check[field].as_str().unwrap_or("-"));
            format!("{state} {name}: {detail} => {fix}\n")
        };
        checks.iter().filter(|check| check["kind"] == kind).map(line).collect()
    }
}

#[test]
fn each_fault_gets_a_line_and_a_fix_and_nothing_is_made_or_run() {
    let project = Project::on_sqlite(
        "[assets]
        a.command = 'touch ran'
        b = { command = 'touch ran', check = ['./verify'] }
        c = { command = 'touch ran', partitions.keys_from = ['no-such-lister'] }
        d = { sql = 'd.sql', database = 'warehouse.db' }
        e = { scan.query = 'select 1', database = 'absent.db' }
        f.scan = 'landing/all.csv'",
    );
    project.write("d.sql", "create table d (n)");
    project.write("verify", "true");
    let listing = project.shell("find . | sort");

    let report = project.run("doctor");
    assert_eq!(report.code, 4);
    for expected in [
        "ok       configuration infill.toml: it is valid, with 6 assets\n",
        "ok       store .infill/store.db: it is empty",
        "ok       program touch: it is installed\n",
        "is not executable\n         used by: b\n         fix: run chmod +x on it\n",
        "`no-such-lister` of c is not on the PATH\n         used by: c\n         fix: install it",
        "warning  database warehouse.db: it does not exist",
        "failed   database absent.db: cannot use",
        "failed   folder landing: it cannot be listed",
        "\n3 ok, 1 with a warning, 4 failed.\n",
    ] {
        assert_says(&report.stdout, expected);
    }
    assert_eq!(project.shell("find . | sort"), listing);

    project.write("infill.toml", "[assets.a]\ncomand = 'true'");
    assert_eq!(project.run("doctor").code, 2);
    assert_says(project.diagnose("configuration"), "failed infill.toml: infill.toml:2");
}

#[test]
fn the_store_is_neither_claimed_nor_migrated() {
    let project = Project::new(daily("a", 1, ""));
    project.json("run a");
    let named = |name: &str| format!("[project]\nname = '{name}'\n{}", daily("a", 1, ""));
    project.write("infill.toml", named("first"));
    assert_says(project.diagnose("store"), "it is up to date");
    project.write("infill.toml", named("second"));
    project.json("status");
    project.write("infill.toml", named("first"));
    assert_says(project.diagnose("store"), "belongs to the project `second`");

    let old = Project::on_sqlite(daily("a", 1, ""));
    let stored = std::fs::read(in_repository("tests/data/stores/0.1.0/sqlite.db")).unwrap();
    old.write(".infill/store.db", &stored);
    old.write(
        "infill.toml",
        std::fs::read(in_repository("tests/data/stores/0.1.0/infill.toml")).unwrap(),
    );
    assert_says(old.diagnose("store"), "warning .infill/store.db: an earlier infill wrote it");
    assert!(std::fs::read(old.path(".infill/store.db")).unwrap() == stored);
}

#[test]
fn a_service_and_a_webhook_are_reached_without_being_called() {
    let (service, closed) =
        (Endpoint::start(|_| Response::status("404 Not Found")), ReservedPort::new());
    let url = &service.url;
    let project = Project::new(format!(
        "[assets]
        a.http = {{ url = '{url}/start/{{{{ asset }}}}', headers.Authorization = 'Bearer hunter22' }}
        b.http.url = '{url}/other'
        [webhooks.chat]
        url = 'http://127.0.0.1:{closed}/hooks/private-path'"
    ));
    assert_says(project.diagnose("service"), &format!("ok {url}: {url} answers"));
    let received = service.received("");
    assert_eq!(Vec::from_iter(received.iter().map(|request| &*request.line)), ["OPTIONS /"]);
    assert!(!received[0].headers.contains_key("authorization"));
    let webhook = project.diagnose("webhook");
    assert_says(&webhook, "failed chat: cannot connect to http://127.0.0.1");
    assert!(!webhook.contains("private-path"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_is_tried_with_the_rights_that_a_run_needs() {
    let warehouse = Postgres::start("fsync = off");
    warehouse.query(
        "CREATE TABLE orders (n int); CREATE ROLE clerk LOGIN; GRANT SELECT ON orders TO clerk",
    );
    let mut project = Project::new(
        "[assets.orders]\nsql = 'orders.sql'\ndatabase = '${WAREHOUSE_URL}'\nwrites = { table = 'orders' }",
    );
    project.write("orders.sql", "INSERT INTO orders VALUES (1)");
    let address = warehouse.address();
    let url = |user: &str| format!("postgres://{user}:hunter22@{address}/postgres");
    project.env.push(("WAREHOUSE_URL", url("clerk")));

    assert_says(project.diagnose("database"), ", as clerk => -");
    assert_says(
        project.diagnose("table"),
        "failed orders: the user lacks INSERT, DELETE on it => run GRANT",
    );
    warehouse.query("GRANT ALL ON orders TO clerk");
    assert_says(project.diagnose("table"), "warning orders: the user may not create schemas");
    warehouse.query("GRANT CREATE ON DATABASE postgres TO clerk");
    assert_eq!(project.diagnose("table"), "ok orders: it can be read, written and staged => -\n");
    warehouse.query("ALTER ROLE clerk SET default_transaction_read_only = on");
    assert_says(project.diagnose("database"), "it is read-only for clerk");

    project.env.push(("WAREHOUSE_URL", url("nobody")));
    let report = project.run("doctor").stdout;
    assert_says(&report, "role \"nobody\" does not exist");
    assert!(!report.contains("hunter22"), "{report}");
    assert_eq!(warehouse.query("SELECT count(*) FROM orders").trim(), "0");
}
