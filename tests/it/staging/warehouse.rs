//! A small shop on SQLite or PostgreSQL, with a table for each way in which SQL reads and writes.

use sqlx::{AssertSqlSafe, Connection, Row};

use crate::servers::postgres::Postgres;
use crate::support::*;

pub const ALL_ASSETS: &str = "daily trailing balance monthly top";
const DAYS: &str = "every = 'day', start = 2024-01-01, end = 2024-01-07";

pub struct Warehouse {
    pub project: Project,
    /// Absent if the database is the file `shop.db`.
    pub postgres: Option<Postgres>,
}

impl Warehouse {
    /// One of each kind, with no assets and no tables.
    pub fn of_each_kind() -> impl Iterator<Item = Self> {
        [false, true].into_iter().map(Self::new)
    }

    pub fn new(is_postgres: bool) -> Self {
        let postgres = is_postgres.then(|| Postgres::start("fsync = off"));
        let database = postgres.as_ref().map_or("shop.db".to_owned(), Postgres::url);
        Self { project: Project::new(format!("defaults.database = '{database}'\n")), postgres }
    }

    /// Adds an asset that `sql` builds. `settings` are further lines of its table.
    pub fn add(&self, name: &str, settings: &str, sql: &str) {
        self.project.write(&format!("{name}.sql"), sql);
        self.project.write(
            "infill.toml",
            format!(
                "{}\n[assets.{name}]\nsql = '{name}.sql'\n{settings}\n",
                self.project.read("infill.toml")
            ),
        );
    }

    /// Adds an asset of six days, whose table has its name and the column `day`.
    pub fn add_daily(&self, name: &str, settings: &str, sql: &str) {
        self.add(name, &format!("partitions = {{ {DAYS} }}\nwrites = {{ table = '{name}', time = 'day' }}\n{settings}"), sql);
    }

    /// `daily` sums up `raw` by day and region. `trailing` reads three days of it through a view, `balance` reads its
    /// own past, `monthly` is an upsert, and `top` is dropped and made again.
    pub fn with_shop(self) -> Self {
        self.query(
            "CREATE TABLE raw (day date, region text, amount integer, refund integer);
             CREATE TABLE daily (day date NOT NULL, region text, amount integer);
             CREATE VIEW daily_sums AS SELECT day, sum(amount) AS amount FROM daily GROUP BY day",
        );
        for day in 1..=6 {
            let refund = if day == 3 { 4 } else { 0 };
            self.query(&format!("INSERT INTO raw VALUES ('2024-01-0{day}', 'north', {day}0, {refund}), ('2024-01-0{day}', 'o''hare', 1, 0)"));
        }
        let [two_days_before, day_before] = [2, 1].map(|days| match self.postgres {
            Some(_) => format!(":start_date - {days}"),
            None => format!("date(:start_date, '-{days} days')"),
        });
        self.add(
            "daily",
            &format!("partitions = {{ {DAYS}, keys = ['north', \"o'hare\"] }}\nwrites = {{ table = 'daily', time = 'day', key = 'region', unique = ['day', 'region'] }}\nbatch = 4"),
            "DELETE FROM daily WHERE day >= :start_date AND day < :end_date AND daily.region = :key;
             INSERT INTO daily SELECT day, region, sum(amount) FROM raw WHERE day >= :start_date AND day < :end_date AND region = :key GROUP BY day, region",
        );
        self.add_daily(
            "trailing",
            "depends_on = [{ asset = 'daily', offsets = [-2, 0] }]\nfirst_run_alone = true",
            &format!(
                "CREATE TABLE IF NOT EXISTS \"trailing\" (day date PRIMARY KEY, amount integer); DELETE FROM \"trailing\" WHERE day = :start_date;
                 INSERT INTO \"trailing\" SELECT :start_date, sum(amount) FROM daily_sums WHERE day BETWEEN {two_days_before} AND :start_date"
            ),
        );
        self.add_daily(
            "balance",
            "depends_on = ['daily', { asset = 'balance', offsets = [-1, -1] }]",
            &format!(
                "CREATE TABLE IF NOT EXISTS balance (day date, amount integer); CREATE INDEX IF NOT EXISTS balance_by_day ON balance (day);
                 DELETE FROM balance WHERE day = :start_date;
                 INSERT INTO balance SELECT :start_date, sum(amount) + COALESCE((SELECT amount FROM balance WHERE day = {day_before}), 0) FROM daily WHERE day = :start_date"
            ),
        );
        self.add(
            "monthly",
            "partitions = { every = 'month', start = 2024-01-01, end = 2024-02-01 }\nwrites = { table = 'monthly', time = 'month' }\ndepends_on = ['daily']",
            "CREATE TABLE IF NOT EXISTS monthly (month date PRIMARY KEY, amount integer);
             INSERT INTO monthly SELECT :start_date, sum(amount) FROM daily WHERE day >= :start_date AND day < :end_date
             ON CONFLICT (month) DO UPDATE SET amount = excluded.amount",
        );
        self.add("top", "writes = { table = 'top' }\ndepends_on = ['daily']", "DROP TABLE IF EXISTS top; CREATE TABLE top AS SELECT day, amount FROM daily WHERE amount > 25");
        self
    }

    /// The edit that is staged in most tests. It changes the north on 3 January, and nothing else.
    pub fn subtract_refunds(&self) {
        self.project.edit("daily.sql", "sum(amount)", "sum(amount - refund)");
    }

    /// Runs SQL, and returns a line for each row, with `|` between the columns.
    pub fn query(&self, sql: &str) -> String {
        if let Some(postgres) = &self.postgres {
            return postgres.query(sql).trim_end().to_owned();
        }
        let run = async {
            let options = sqlx::sqlite::SqliteConnectOptions::new()
                .filename(self.project.path("shop.db"))
                .create_if_missing(true)
                .foreign_keys(false);
            let mut connection = sqlx::SqliteConnection::connect_with(&options).await.unwrap();
            let rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut connection).await.unwrap();
            connection.close().await.unwrap();
            let text_of = |row: &sqlx::sqlite::SqliteRow, index| {
                row.get_unchecked::<Option<String>, _>(index).unwrap_or_default()
            };
            rows.iter()
                .map(|row| {
                    (0..row.len()).map(|index| text_of(row, index)).collect::<Vec<_>>().join("|")
                })
                .collect::<Vec<_>>()
                .join("\n")
        };
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(run)
    }

    /// The name and the sorted rows of each table and view in the schemas that are not a stage's.
    pub fn dump(&self) -> String {
        let list = match self.postgres {
            Some(_) => {
                "SELECT format('%I.%I', table_schema, table_name) FROM information_schema.tables WHERE table_schema !~ '^(pg_|information_|infill_stage)' ORDER BY 1"
            }
            None => {
                "SELECT '\"' || replace(name, '\"', '\"\"') || '\"' FROM sqlite_schema WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite%' ORDER BY 1"
            }
        };
        let names = self.query(list);
        let queries: String = names
            .lines()
            .map(|name| format!("SELECT '== {0}'; SELECT * FROM {0};", name.replace('\'', "''")))
            .collect();
        let printed = if queries.is_empty() { String::new() } else { self.query(&queries) };
        let sorted = |table: &str| {
            let mut lines: Vec<&str> = table.lines().collect();
            lines.sort_unstable();
            lines.join("\n")
        };
        printed.split("== ").map(sorted).collect::<Vec<_>>().join("\n\n")
    }

    #[track_caller]
    pub fn assert_no_stage_is_left(&self) {
        self.project.assert_no_stage_is_left();
        if self.postgres.is_some() {
            assert_eq!(
                self.query("SELECT nspname FROM pg_namespace WHERE nspname LIKE '%infill%'"),
                ""
            );
        }
    }
}
