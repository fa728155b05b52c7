//! Tries a user's database in a transaction that can only read.

use infill_config::Secrets;
use infill_core::catalog::{AssetSpec, Database};

use super::postgres::connect_options;
use super::stage::LiveTable;
use super::transaction::{Access, UserTransaction};
use crate::diagnosis::Finding;

const CHECK_THE_ADDRESS: &str = "check the address, user and password in `database`";

/// What to call the database in a report. It has no password.
pub fn database_name(database: &Database) -> String {
    match database {
        Database::Unset => "(empty)".to_owned(),
        Database::Sqlite(path) => {
            let here = std::env::current_dir().unwrap_or_default();
            path.strip_prefix(here).unwrap_or(path).display().to_string()
        }
        Database::Postgres(url) => connect_options(url).map_or("PostgreSQL".to_owned(), |server| {
            let name = server.get_database().unwrap_or(server.get_username());
            format!("{}:{}/{name}", server.get_host(), server.get_port())
        }),
    }
}

/// `is_written` says that an asset is built in the database, and not only scanned there.
pub async fn diagnose_database(
    database: &Database,
    is_written: bool,
    secrets: &Secrets,
) -> Finding {
    if let Database::Sqlite(path) = database
        && is_written
    {
        if !path.exists() && path.parent().is_some_and(|folder| folder.is_dir()) {
            return Finding::warning(
                "it does not exist, so the first run would make an empty database",
                "if it should hold data already, correct `database`",
            );
        }
        if path.exists() && rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_err() {
            return Finding::failed(
                "it cannot be written",
                "change the file's owner or permissions",
            );
        }
    }
    ask(database, secrets, async |transaction| {
        if transaction.is_sqlite() {
            return Ok(Finding::ok("SQLite opens it"));
        }
        // `reset_val` is what a run would get, since this transaction has made itself read-only.
        let query = "SELECT split_part(current_setting('server_version'), ' ', 1), current_user, pg_is_in_recovery() OR reset_val = 'on'
            FROM pg_settings WHERE name = 'default_transaction_read_only'";
        let row = transaction.rows(query).await?.pop().unwrap_or_default();
        let [version, user, is_read_only] =
            [0, 1, 2].map(|index| row.get(index).cloned().flatten().unwrap_or_default());
        Ok(if is_written && is_read_only == "t" {
            Finding::failed(
                format!("it is read-only for {user}"),
                "give `database` the primary server, and a user who may write",
            )
        } else {
            Finding::ok(format!("PostgreSQL {version}, as {user}"))
        })
    })
    .await
}

/// Looks at the rights on the PostgreSQL table in an asset's `writes`.
pub async fn diagnose_table(spec: &AssetSpec, database: &Database, secrets: &Secrets) -> Finding {
    ask(database, secrets, async |transaction| {
        let table = LiveTable::locate(Some(transaction), spec, "main").await?;
        let oid = table.oid();
        let lacking = format!(
            "SELECT string_agg(name, ', ') FROM unnest(ARRAY['SELECT', 'INSERT', 'DELETE']) AS name WHERE NOT has_table_privilege({oid}, name)"
        );
        if let Some(rights) = transaction.value(&lacking).await? {
            return Ok(Finding::failed(
                format!("the user lacks {rights} on it"),
                format!("run GRANT {rights} ON {table} for that user"),
            ));
        }
        let may_stage = "SELECT has_database_privilege(current_database(), 'CREATE')";
        if transaction.value(may_stage).await?.as_deref() != Some("t") {
            return Ok(Finding::warning(
                "the user may not create schemas, so it cannot be staged",
                "run GRANT CREATE ON DATABASE for that user",
            ));
        }
        Ok(match transaction.value(&format!("SELECT {oid}")).await? {
            Some(_) => Finding::ok("it can be read, written and staged"),
            None => Finding::warning(
                "it does not exist",
                "unless the asset's SQL creates it, correct `table` in `writes`",
            ),
        })
    })
    .await
}

async fn ask(
    database: &Database,
    secrets: &Secrets,
    question: impl AsyncFnOnce(&mut UserTransaction<'_>) -> Result<Finding, String>,
) -> Finding {
    let answer = match UserTransaction::begin_briefly(database, Access::Read, secrets).await {
        Ok(mut transaction) => {
            let answer = question(&mut transaction).await;
            transaction.close().await;
            answer
        }
        Err(cause) => Err(cause),
    };
    answer.unwrap_or_else(|cause| Finding::of_error(&cause, CHECK_THE_ADDRESS))
}
