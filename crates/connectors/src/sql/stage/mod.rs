//! Stages the tables that `sql` builds, with the SQL file unchanged.
//!
//! For each table the stage has two more, with the new and the replaced rows of the partitions that came out different.
//! They are in a schema of the backfill's on PostgreSQL, and in a file beside the store on SQLite. So the cost follows
//! the partitions that are restated, and not the size of the table.
//!
//! | File | Subject |
//! |---|---|
//! | `tables` | Finding and describing the live table and the stage's two |
//! | `mentions` | Where a statement names a table, and whether it reads or writes it there |
//! | `workspace`, `views`, `guard` | Running the statements against the stage, and keeping them from the live data |
//! | `compare` | How the rows of a run differ from the live ones |
//! | `switch` | Publishing and undoing |

mod compare;
mod guard;
mod mentions;
mod switch;
mod tables;
mod views;
mod workspace;

use infill_config::Secrets;
use infill_core::catalog::{Catalog, Database};

pub use self::switch::switch;
pub(super) use self::tables::LiveTable;
use self::tables::{STAGE_SCHEMA_OF_SQLITE, base_name, stage_file};
pub use self::views::names_in_schema;
pub(super) use self::workspace::Workspace;
use super::transaction::{Access, UserTransaction};
use crate::stage::{Stage, StagedAsset, quote_name};

/// Refuses what the database shows to be unsafe about the tables of `group`, which all lie in it.
pub async fn inspect(
    group: &[&StagedAsset],
    catalog: &Catalog,
    secrets: &Secrets,
) -> Result<(), String> {
    let Some(database) = group[0].spec.database() else { return Ok(()) };
    // The machine that plans need not be one that reaches the database, and each run checks the same again.
    let is_there = match database {
        Database::Sqlite(path) => path.exists(),
        other => *other != Database::Unset,
    };
    let mut transaction = if is_there {
        Some(UserTransaction::begin_briefly(database, Access::Read, secrets).await?)
    } else {
        None
    };
    for asset in group {
        let neighbours =
            catalog.assets.iter().map(|other| &other.spec).filter(|other| {
                other.name != asset.spec.name && other.is_published_with(&asset.spec)
            });
        let own = LiveTable::locate(transaction.as_mut(), &asset.spec, "main").await?;
        for other in neighbours.filter(|other| LiveTable::may_be_the_same(other, &asset.spec)) {
            if LiveTable::locate(transaction.as_mut(), other, "main").await? == own {
                return Err(asset.refusal(format!(
                    "{} writes the table {} too; give each asset a table of its own",
                    other.name, own.name
                )));
            }
        }
        if let Some(transaction) = &mut transaction {
            let live = LiveTable::describe(transaction, asset, "main").await?;
            if live.exists() {
                let placement = tables::place_rows(transaction, asset, &[&live]).await?;
                placement
                    .condition(&asset.planned)
                    .and(placement.name_expression(&asset.planned))
                    .map_err(|cause| asset.refusal(cause))?;
            }
        }
    }
    Ok(())
}

/// A SQLite stage is a file in the stage's folder, and goes with that.
pub async fn drop_stage(
    stage: &Stage,
    asset: &StagedAsset,
    secrets: &Secrets,
) -> Result<(), String> {
    let Some(database) =
        asset.spec.database().filter(|database| !matches!(database, Database::Sqlite(_)))
    else {
        return Ok(());
    };
    let mut transaction = UserTransaction::begin_briefly(database, Access::Write, secrets).await?;
    let tables = transaction
        .rows(&format!("SELECT tablename FROM pg_tables WHERE schemaname = '{}'", stage.name))
        .await?;
    // Without CASCADE, a view that someone has made over the stage stops this, and is not dropped with it.
    for table in tables.iter().filter_map(|row| row[0].as_ref()) {
        transaction.run(&format!("DROP TABLE {}.{}", stage.name, quote_name(table))).await?;
    }
    transaction.run(&format!("DROP SCHEMA IF EXISTS {}", stage.name)).await?;
    transaction.commit().await
}

/// The variables that tell a `check` where the staged rows are.
pub fn variables_for_check(stage: &Stage, asset: &StagedAsset) -> Vec<(&'static str, String)> {
    let table = quote_name(&base_name(&asset.spec));
    match asset.spec.database() {
        Some(Database::Sqlite(path)) => vec![
            ("staged_table", table),
            ("staged_database", stage_file(stage, path).display().to_string()),
        ],
        _ => vec![("staged_table", format!("{}.{table}", stage.name))],
    }
}

impl UserTransaction<'_> {
    /// Makes the stage's tables reachable, and returns the schema that they are in.
    async fn open_stage(&mut self, stage: &Stage, database: &Database) -> Result<String, String> {
        let Database::Sqlite(path) = database else {
            self.run("SET LOCAL standard_conforming_strings = on").await?;
            return Ok(stage.name.clone());
        };
        stage.make_folder()?;
        let file = crate::stage::quote_text(&stage_file(stage, path).to_string_lossy());
        self.run(&format!(
            "PRAGMA busy_timeout = 10000; ATTACH {file} AS {STAGE_SCHEMA_OF_SQLITE}"
        ))
        .await?;
        Ok(STAGE_SCHEMA_OF_SQLITE.to_owned())
    }
}
