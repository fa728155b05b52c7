//! Publishes or undoes the staged tables of one database, in one transaction.
//!
//! Rows are deleted and inserted, and no table is replaced. So grants, indexes, views and declarative partitions stay,
//! and readers are not blocked: they see all the old rows until the commit, and then all the new.

use std::time::Duration;

use infill_core::catalog::{Builder, Database, StatementPiece};
use infill_wire::Switch;

use super::compare::partition_digests;
use super::mentions::{Tokens, Use};
use super::tables::{Relation, StagedTable};
use crate::sql::transaction::{Access, UserTransaction};
use crate::stage::{
    Attempt, Mismatch, Stage, StagedAsset, StepContext, SwitchError, quote_name, quote_text,
};

/// Changing a table's shape needs a lock that readers queue behind, so it waits only this long, and tries again.
const BRIEF_WAIT: &str = "SET LOCAL lock_timeout = '200ms'";
const BRIEF_TRIES: u32 = 15;
const PAUSE_BETWEEN_TRIES: Duration = Duration::from_millis(400);

/// Lists what a publish has added to the live database. An undo drops nothing else.
const ADDITIONS: &str = "infill additions";

/// An open transaction, with the tables that it is about.
struct Session<'a> {
    transaction: UserTransaction<'a>,
    tables: Vec<StagedTable<'a>>,
    additions: Relation,
}

struct Switching<'a> {
    steps: &'a StepContext<'a>,
    stage: &'a Stage,
    database: &'a Database,
    assets: Vec<&'a StagedAsset>,
    attempt: Attempt,
}

pub async fn switch(
    steps: &StepContext<'_>,
    stage: &Stage,
    group: &[&StagedAsset],
    attempt: Attempt,
) -> Result<(), SwitchError> {
    let Some(database) = group[0].spec.database() else { return Ok(()) };
    let assets = group.iter().copied().filter(|asset| !asset.compared.is_empty()).collect();
    let switching = Switching { steps, stage, database, assets, attempt };
    let switched = switching.run().await;
    let has_left_old_rows = match &switched {
        Ok(()) => attempt.direction == Switch::Undoing,
        Err(error) => {
            attempt.direction == Switch::Publishing
                && !attempt.is_repeated
                && !error.may_have_changed_data
        }
    };
    if has_left_old_rows
        && !attempt.only_checks
        && let Err(cause) = switching.change_shape(Switch::Undoing).await
    {
        steps.log.note(&format!(
            "a column or table that publishing added is empty, and could not be dropped: {cause}"
        ));
    }
    switched
}

impl<'a> Switching<'a> {
    async fn open(&self) -> Result<Session<'a>, String> {
        let mut transaction =
            UserTransaction::begin_briefly(self.database, Access::Write, self.steps.secrets)
                .await?;
        let schema = transaction.open_stage(self.stage, self.database).await?;
        let mut session = Session {
            transaction,
            tables: Vec::new(),
            additions: Relation::new(&schema, ADDITIONS),
        };
        self.describe(&mut session).await?;
        Ok(session)
    }

    async fn describe(&self, session: &mut Session<'a>) -> Result<(), String> {
        session.tables.clear();
        for asset in &self.assets {
            let table = StagedTable::describe(
                &mut session.transaction,
                asset,
                ["main", &session.additions.schema],
            )
            .await?;
            session.tables.push(table);
        }
        Ok(())
    }

    async fn run(&self) -> Result<(), SwitchError> {
        let mut session = self.open().await?;
        let lacks_columns = session
            .tables
            .iter()
            .any(|table| table.live.exists() && !table.live.lacks(&table.new).is_empty());
        let must_add_columns = lacks_columns && self.attempt.direction == Switch::Publishing;
        if self.attempt.only_checks || must_add_columns {
            self.is_due(&mut session).await?;
            session.transaction.close().await;
            if self.attempt.only_checks {
                return Ok(());
            }
            self.change_shape(Switch::Publishing).await?;
            session = self.open().await?;
        }
        let swapped = self.swap(&mut session).await;
        session.transaction.close().await;
        swapped
    }

    async fn swap(&self, session: &mut Session<'a>) -> Result<(), SwitchError> {
        session.keep_out_writers().await?;
        self.describe(session).await?;
        if !self.is_due(session).await? {
            return Ok(());
        }
        if self.attempt.direction == Switch::Publishing {
            session.create_missing_tables().await?;
        }
        let Session { transaction, tables, .. } = session;
        let mut conditions = Vec::new();
        for table in tables.iter().filter(|table| !table.asset.differing.is_empty()) {
            conditions.push((
                table,
                table.place_rows(transaction).await?.condition(&table.asset.differing)?,
            ));
        }
        // Readers lose their rows before their inputs, and get them after, which is what foreign keys need.
        for (table, condition) in conditions.iter().rev().filter(|(table, _)| table.live.exists()) {
            transaction
                .run(&format!("DELETE FROM {} WHERE {condition}", table.live.relation))
                .await?;
        }
        for (table, condition) in conditions.iter().filter(|(table, _)| table.live.exists()) {
            let source =
                if self.attempt.direction == Switch::Publishing { &table.new } else { &table.old };
            table
                .live
                .insert_from(transaction, source, condition)
                .await
                .map_err(|cause| format!("{}: {cause}", table.asset.spec.name))?;
        }
        if self.steps.stop.is_lease_lost() {
            return Err("this process has lost its lease".to_owned().into());
        }
        transaction.commit().await.map_err(SwitchError::after_change)
    }

    /// Whether the rows have yet to be switched. It fails if they are not the ones that were compared.
    async fn is_due(
        &self,
        Session { transaction, tables, .. }: &mut Session<'a>,
    ) -> Result<bool, SwitchError> {
        let (attempt, mut mismatch) = (self.attempt, Mismatch::default());
        for table in tables.iter() {
            let (asset, placement, columns) =
                (table.asset, table.place_rows(transaction).await?, &table.new.columns);
            let has_other_shape = table.live.columns.iter().any(|live| {
                table
                    .new
                    .column(&live.name)
                    .is_none_or(|new| !new.sql_type.eq_ignore_ascii_case(&live.sql_type))
            });
            match (table.new.exists(), has_other_shape) {
                (false, _) => {
                    mismatch.kept.push((asset.spec.name.clone(), attempt.checked_set(asset)))
                }
                (true, true) if attempt.direction == Switch::Publishing => {
                    mismatch.live.push((asset.spec.name.clone(), attempt.checked_set(asset)))
                }
                (true, _) => {
                    // A column that someone has added since counts wherever it is not null.
                    let all_columns: Vec<_> =
                        columns.iter().chain(table.new.lacks(&table.live)).cloned().collect();
                    let live = partition_digests(
                        transaction,
                        &table.live,
                        &all_columns,
                        &placement,
                        &attempt.checked_set(asset),
                    )
                    .await?;
                    if attempt.is_done(asset, &live) {
                        return Ok(false);
                    }
                    let source = if attempt.direction == Switch::Publishing {
                        &table.new
                    } else {
                        &table.old
                    };
                    let kept = partition_digests(
                        transaction,
                        source,
                        columns,
                        &placement,
                        &asset.differing,
                    )
                    .await?;
                    mismatch.compare(attempt, asset, &live, Some(&kept));
                }
            }
        }
        mismatch.into_result().map(|()| true)
    }

    /// Adds the new columns to the live tables, or drops what was added and is empty, in a short transaction of its own.
    async fn change_shape(&self, direction: Switch) -> Result<(), String> {
        let mut tries_left = BRIEF_TRIES;
        loop {
            let mut session = self.open().await?;
            let changed = if direction == Switch::Publishing {
                session.add_columns().await
            } else {
                session.drop_additions().await
            };
            let changed =
                if changed.is_ok() { session.transaction.commit().await } else { changed };
            session.transaction.close().await;
            tries_left -= 1;
            match changed {
                Err(cause) if cause.contains("lock timeout") && tries_left > 0 => {
                    tokio::time::sleep(PAUSE_BETWEEN_TRIES).await
                }
                Err(cause) if cause.contains("lock timeout") => {
                    return Err("a table needs a new column, and a long query is using it; try again once that has ended".to_owned());
                }
                changed => return changed,
            }
        }
    }
}

impl Session<'_> {
    /// On SQLite the transaction has had the file's write lock from its start.
    async fn keep_out_writers(&mut self) -> Result<(), String> {
        let mut names: Vec<String> = self
            .tables
            .iter()
            .filter(|table| table.live.exists())
            .map(|table| table.live.relation.to_string())
            .collect();
        if self.transaction.is_sqlite() || names.is_empty() {
            return Ok(());
        }
        names.sort();
        let lock = format!(
            "SET LOCAL lock_timeout = '10s'; SET CONSTRAINTS ALL DEFERRED; LOCK TABLE {} IN SHARE ROW EXCLUSIVE MODE",
            names.join(", ")
        );
        self.transaction.run(&lock).await.map_err(|cause| {
            format!(
                "cannot keep other writers out of {} ({cause}); try again once they have ended",
                names.join(", ")
            )
        })
    }

    async fn note_addition(&mut self, index: usize, column: &str) -> Result<(), String> {
        let (additions, table) =
            (&self.additions, quote_text(&self.tables[index].new.relation.name));
        let note = format!(
            "CREATE TABLE IF NOT EXISTS {additions} (table_name text, column_name text); INSERT INTO {additions} VALUES ({table}, {})",
            quote_text(column)
        );
        self.transaction.run(&note).await
    }

    async fn wait_briefly(&mut self) -> Result<(), String> {
        if self.transaction.is_sqlite() { Ok(()) } else { self.transaction.run(BRIEF_WAIT).await }
    }

    async fn add_columns(&mut self) -> Result<(), String> {
        self.wait_briefly().await?;
        for index in 0..self.tables.len() {
            let StagedTable { live, new, .. } = &self.tables[index];
            let (relation, columns): (_, Vec<_>) = (
                live.relation.clone(),
                live.lacks(new).into_iter().filter(|_| live.exists()).cloned().collect(),
            );
            for column in columns {
                self.transaction
                    .run(&format!("ALTER TABLE {relation} ADD COLUMN {}", column.declaration()))
                    .await?;
                self.note_addition(index, &column.name).await?;
            }
        }
        Ok(())
    }

    /// Makes each table that is not live yet as its own SQL does, so that it gets its keys, indexes and grants.
    async fn create_missing_tables(&mut self) -> Result<(), String> {
        for index in 0..self.tables.len() {
            let StagedTable { asset, live, new, .. } = &self.tables[index];
            let (Some(Builder::Sql(sql)), false) = (&asset.spec.builder, live.exists()) else {
                continue;
            };
            let (relation, is_sqlite) = (&live.relation, self.transaction.is_sqlite());
            for statement in &sql.statements {
                let [StatementPiece::Sql(text)] = &statement.pieces[..] else { continue };
                let tokens = Tokens::new(text, is_sqlite);
                let Some(mention) = tokens
                    .mentions(&relation.name)
                    .into_iter()
                    .find(|mention| mention.usage != Use::Read && tokens.only_defines())
                else {
                    continue;
                };
                let needs_the_table = statement.verb != "CREATE" || mention.usage == Use::Index;
                if needs_the_table && !relation.describe(&mut self.transaction).await?.exists() {
                    let columns: Vec<String> =
                        new.columns.iter().map(|column| column.declaration()).collect();
                    self.transaction
                        .run(&format!("CREATE TABLE {relation} ({})", columns.join(", ")))
                        .await?;
                }
                self.transaction
                    .run(&tokens.rewritten(Vec::from_iter(
                        (!is_sqlite).then(|| (mention.place, relation.to_string())),
                    )))
                    .await?;
            }
            let made = relation.describe(&mut self.transaction).await?;
            let columns: Vec<String> =
                made.lacks(new).iter().map(|column| column.declaration()).collect();
            let rest = match made.exists() {
                true => columns
                    .iter()
                    .map(|column| format!("ALTER TABLE {relation} ADD COLUMN {column};"))
                    .collect(),
                false => format!("CREATE TABLE {relation} ({})", columns.join(", ")),
            };
            self.transaction.run(&rest).await?;
            let made = relation.describe(&mut self.transaction).await?;
            if let Some(change) = made.change_of_shape(new) {
                return Err(format!(
                    "the staged table of {} {change}, since its SQL has been edited; stage it again with `infill retry`",
                    asset.spec.name
                ));
            }
            self.tables[index].live = made;
            self.note_addition(index, "").await?;
        }
        Ok(())
    }

    async fn drop_additions(&mut self) -> Result<(), String> {
        if !self.additions.describe(&mut self.transaction).await?.exists() {
            return Ok(());
        }
        self.keep_out_writers().await?;
        let mut drops = String::new();
        for row in self
            .transaction
            .rows(&format!("SELECT DISTINCT table_name, column_name FROM {}", self.additions))
            .await?
        {
            let Some(table) = self.tables.iter().find(|table| {
                Some(&table.new.relation.name) == row[0].as_ref() && table.live.exists()
            }) else {
                continue;
            };
            let live = &table.live.relation;
            let (condition, drop) = match row[1].as_deref().unwrap_or_default() {
                "" => ("1 = 1".to_owned(), format!("DROP TABLE {live};")),
                column if table.live.column(column).is_none() => continue,
                column => (
                    format!("{} IS NOT NULL", quote_name(column)),
                    format!("ALTER TABLE {live} DROP COLUMN {};", quote_name(column)),
                ),
            };
            // Someone else's data is in it by now, so it stays.
            if self
                .transaction
                .value(&format!("SELECT 1 FROM {live} WHERE {condition} LIMIT 1"))
                .await?
                .is_none()
            {
                drops += &drop;
            }
        }
        self.wait_briefly().await?;
        self.transaction.run(&format!("{drops} DROP TABLE {}", self.additions)).await
    }
}
