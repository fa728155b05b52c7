//! Restates a tenth of a PostgreSQL table of 10 million rows, directly and through a stage, while a reader queries it.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::postgres::Postgres;
use crate::project::Project;
use crate::table::report_row;

const ROUNDS: usize = 3;
/// Each of 1,000 days has 10,000 orders.
const TABLES: &str = "
    CREATE TABLE raw AS SELECT date '2020-01-01' + n / 10000 AS day, n AS id, 'customer ' || n % 5000 AS customer,
        (n % 997)::numeric(10, 2) AS amount FROM generate_series(0, 9999999) n;
    CREATE TABLE orders AS TABLE raw;
    CREATE INDEX ON raw (day);
    CREATE INDEX ON orders (day);";
/// Each restatement has another `fee`, so every row changes.
const SQL: &str = "DELETE FROM orders WHERE day >= :start_date AND day < :end_date;
    INSERT INTO orders SELECT day, id, customer, amount - :param_fee FROM raw WHERE day >= :start_date AND day < :end_date;";
const A_TENTH: &str = "run orders -p 2020-01-01..2020-04-09 --all";

pub fn beside_a_direct_run() {
    let warehouse = Postgres::start("");
    warehouse.query(TABLES);
    let project = Project::new(&format!(
        "[assets.orders]
        partitions = {{ every = 'day', start = '2020-01-01', end = '2022-09-27' }}
        database = '{}'
        sql = 'orders.sql'
        params.fee = {{ default = '0', type = 'integer' }}
        writes = {{ table = 'orders', time = 'day', unique = ['id'] }}",
        warehouse.url()
    ));
    std::fs::write(project.path("orders.sql"), SQL).expect("the folder is writable");

    let [mut direct, mut staged, mut published, mut shares] = [const { Vec::new() }; 4];
    let [mut direct_reads, mut publishing_reads] = [const { Vec::new() }; 2];
    for round in 0..ROUNDS {
        let (first, second) = (2 * round + 1, 2 * round + 2);
        let settle = || ["VACUUM ANALYZE", "CHECKPOINT"].map(|sql| warehouse.query(sql));
        settle();
        let (directly, slowest) =
            while_reading(&warehouse, || project.run(&format!("{A_TENTH} --param fee={first}")));
        direct_reads.push(slowest);
        settle();
        let (aside, _) = while_reading(&warehouse, || {
            project.run(&format!("{A_TENTH} --param fee={second} --stage"))
                + project.run(&format!("diff {second}"))
        });
        let (publishing, slowest) =
            while_reading(&warehouse, || project.run(&format!("publish {second}")));
        publishing_reads.push(slowest);
        let changed = warehouse.query(&format!(
            "SELECT count(*) FROM orders WHERE day < '2020-05-01' AND amount = id % 997 - {second}"
        ));
        assert_eq!(changed.trim(), "1000000");
        direct.push(directly);
        staged.push(aside);
        published.push(publishing);
        shares.push((aside + publishing) / directly);
    }
    report_row("A million of 10 million rows, restated directly", "s", direct);
    report_row("Staged and compared", "s", staged);
    report_row("Published", "s", published);
    report_row("Both, against the direct run (target: 3)", "times", shares);
    report_row("A reader's slowest query during the direct run", "ms", direct_reads);
    report_row("And during the publish", "ms", publishing_reads);
}

/// Returns the seconds that `work` took, and the milliseconds of the slowest query for a restated row meanwhile.
fn while_reading(warehouse: &Postgres, work: impl FnOnce() -> Duration) -> (f64, f64) {
    let mut psql = warehouse.program("psql");
    psql.args(["-XAtq", &warehouse.url()]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut psql = psql.spawn().expect("psql starts");
    let (mut questions, answers) = psql.stdin.take().zip(psql.stdout.take()).expect("it has pipes");
    let (mut answers, is_done) = (BufReader::new(answers).lines(), &AtomicBool::new(false));
    let measured = std::thread::scope(|scope| {
        let reader = scope.spawn(move || {
            let mut times = Vec::new();
            while !is_done.load(Ordering::Relaxed) {
                let asked = Instant::now();
                writeln!(questions, "SELECT count(*) FROM orders WHERE day = '2020-01-01';")
                    .expect("psql reads");
                assert_eq!(answers.next().and_then(Result::ok).as_deref(), Some("10000"));
                times.push(asked.elapsed());
                std::thread::sleep(Duration::from_millis(50));
            }
            // The first answer includes making the connection.
            times.into_iter().skip(1).max().unwrap_or_default()
        });
        let took = work();
        is_done.store(true, Ordering::Relaxed);
        (took.as_secs_f64(), reader.join().expect("the reader sees every row").as_secs_f64() * 1e3)
    });
    psql.wait().expect("psql ends");
    measured
}
