//! Runs an asset's statements against the stage, inside their one transaction.
//!
//! A plain name leads to a view of the table as it will be after publishing: staged rows where the backfill has rebuilt
//! them, and live rows elsewhere. Where a statement writes the asset's own table, its name is replaced by that of a
//! *work table*, which starts with the live rows of the run's partitions.
//!
//! The other rows are not in the work table, so an update or a delete that reaches them would go unseen. Each is
//! therefore first tried on a view of just those rows. For anything else that could reach them,
//! such as a `MERGE`, the work table is a whole copy, and its other rows are compared afterwards.

use std::collections::BTreeSet;

use infill_core::catalog::{Database, Sql, StatementPiece, Target};
use infill_core::partition::{Partition, PartitionSet};
use infill_core::schedule::Comparison;

use super::compare::{self, Sides};
use super::guard::{Guard, live_write_error};
use super::mentions::{Mention, Tokens, Use};
use super::tables::{Column, Relation, StagedTable, Table, place_rows};
use super::views::{reached_by, views_over};
use crate::Job;
use crate::sql::transaction::{BoundValue, UserTransaction};
use crate::stage::{Stage, outside_of, quote_name, quote_text};

/// What SQLite knows the live file as. Its `main` is a scratch file.
const LIVE_SCHEMA_OF_SQLITE: &str = "infill_live";
const OUTSIDE_ERROR: &str = "it changes rows outside its partitions, or rows whose time or key is null; limit each statement to those of the run, as with :start and :end";

pub struct Workspace<'a> {
    is_sqlite: bool,
    /// The run's partitions.
    set: PartitionSet,
    own: StagedTable<'a>,
    /// The other tables of which the stage has rows.
    inputs: Vec<StagedTable<'a>>,
    /// The live views over any of those, each with its text.
    views: Vec<(Relation, String)>,
    /// The schema for what is made for this run alone. On PostgreSQL each live schema has one more, for its stand-ins.
    scratch_schema: String,
    shadowed_schemas: Vec<String>,
    work: Table,
    /// The live rows of the run's partitions.
    before: Table,
    is_whole_copy: bool,
    has_upsert: bool,
    /// The columns that the database numbers. Their values say nothing of the data, so they are not compared.
    numbered_columns: Vec<String>,
    /// For a whole copy, the digest of the rows outside the run's partitions, once it has been filled.
    digest_outside: Option<String>,
    /// The views that stand in for live ones and for tables, in the order in which they were made.
    stand_ins: Vec<Relation>,
    /// Whether the plain name of the asset's table leads to that table, and not to one in an earlier schema.
    is_plain_name_own: bool,
    /// The search path as the connection had it, and as this has set it.
    search_paths: [String; 2],
    guard: Option<Guard>,
}

impl<'a> Workspace<'a> {
    /// On SQLite, `transaction` must be on a scratch file.
    pub async fn open(
        transaction: &mut UserTransaction<'_>,
        job: &Job,
        stage: &'a Stage,
        sql: &Sql,
    ) -> Result<Self, String> {
        let (is_sqlite, asset) = (transaction.is_sqlite(), stage.asset(&job.claim.asset)?);
        if let Database::Sqlite(path) = &sql.database {
            let address = format!(
                "file:{}?mode=ro",
                infill_core::text::escape_for_url(&path.to_string_lossy())
            );
            let address = if path.exists() { &address } else { ":memory:" };
            transaction
                .run(&format!(
                    "PRAGMA busy_timeout = 60000; ATTACH {} AS {LIVE_SCHEMA_OF_SQLITE}",
                    quote_text(address)
                ))
                .await?;
        }
        let schemas = [LIVE_SCHEMA_OF_SQLITE, &transaction.open_stage(stage, &sql.database).await?];
        let (own, mut inputs) =
            (StagedTable::describe(transaction, asset, schemas).await?, Vec::new());
        for other in stage.assets.iter().filter(|other| {
            other.is_prepared
                && other.spec.name != asset.spec.name
                && other.spec.is_published_with(&asset.spec)
        }) {
            let input = StagedTable::describe(transaction, other, schemas).await?;
            if !other.differing.is_empty() || !input.live.lacks(&input.new).is_empty() {
                inputs.push(input);
            }
        }
        if let Some(table) = inputs
            .iter()
            .chain([&own])
            .find(|table| !table.asset.differing.is_empty() && !table.new.exists())
        {
            return Err(format!(
                "the staged rows of {} are gone; discard this backfill, and launch it again",
                table.asset.spec.name
            ));
        }

        let scratch_schema = if is_sqlite {
            "main".to_owned()
        } else {
            format!("{}_run_{}", stage.name, job.claim.id)
        };
        let mut workspace = Self {
            is_sqlite,
            set: job.span.clone().into(),
            work: Table {
                relation: Relation::new(&scratch_schema, &own.live.relation.name),
                columns: Vec::new(),
            },
            before: Table {
                relation: Relation::new(&scratch_schema, "infill_before"),
                columns: own.live.columns.clone(),
            },
            own,
            inputs,
            views: Vec::new(),
            scratch_schema,
            shadowed_schemas: Vec::new(),
            is_whole_copy: false,
            has_upsert: false,
            numbered_columns: Vec::new(),
            digest_outside: None,
            stand_ins: Vec::new(),
            is_plain_name_own: true,
            search_paths: Default::default(),
            guard: None,
        };
        workspace.study_statements(sql);
        workspace.find_views(transaction, sql).await?;
        if !is_sqlite {
            workspace.make_schemas(transaction).await?;
        }
        if workspace.own.live.exists() {
            workspace.make_work_table(transaction).await?;
        }
        workspace.fill_new_work_table(transaction).await?;
        workspace.make_stand_ins(transaction).await?;
        workspace.follow_search_path(transaction).await?;
        Ok(workspace)
    }

    /// Decides how much of the table the run needs, and which columns are only numbered.
    fn study_statements(&mut self, sql: &Sql) {
        let text_of = |piece: &StatementPiece| {
            if let StatementPiece::Sql(text) = piece { text.clone() } else { " ? ".to_owned() }
        };
        let texts: Vec<String> = sql
            .statements
            .iter()
            .map(|statement| statement.pieces.iter().map(text_of).collect())
            .collect();
        let statements: Vec<Tokens> =
            texts.iter().map(|text| Tokens::new(text, self.is_sqlite)).collect();
        let name = &self.own.live.relation.name;
        let mentions: Vec<(&Tokens, Mention)> = statements
            .iter()
            .flat_map(|tokens| {
                tokens.mentions(name).into_iter().map(move |mention| (tokens, mention))
            })
            .collect();
        let has = |usage: Use| mentions.iter().any(|(_, mention)| mention.usage == usage);

        let is_opaque = has(Use::Rewrite)
            || !(has(Use::Insert) || has(Use::Change))
            || sql.statements.iter().any(|statement| matches!(&*statement.verb, "DO" | "CALL"));
        let is_left_to_the_database = |column: &&Column| {
            let mut inserts = mentions.iter().filter(|(_, mention)| mention.usage == Use::Insert);
            inserts.all(|(tokens, mention)| tokens.insert_omits(mention, &column.name))
                && !statements.iter().any(|tokens| tokens.may_assign(&column.name))
        };
        let numbered = self
            .own
            .live
            .columns
            .iter()
            .filter(|column| column.is_numbered && !is_opaque)
            .filter(is_left_to_the_database);
        self.numbered_columns = numbered.map(|column| column.name.clone()).collect();
        // SQLite numbers a row after the highest in its table.
        let needs_other_rows =
            self.is_sqlite && self.own.all_columns().iter().any(|column| column.is_numbered);
        let names_rows =
            statements.iter().any(|tokens| tokens.has_word(&["ctid", "rowid", "_rowid_"]));
        self.is_whole_copy =
            is_opaque || needs_other_rows || names_rows || !self.own.asset.spec.is_partitioned();
        self.has_upsert = statements.iter().any(|tokens| tokens.has_word(&["conflict", "ignore"]))
            || (self.is_sqlite && statements.iter().any(|tokens| tokens.has_word(&["replace"])));
    }

    async fn find_views(
        &mut self,
        transaction: &mut UserTransaction<'_>,
        sql: &Sql,
    ) -> Result<(), String> {
        if !self.is_sqlite {
            // With no schema on the path, PostgreSQL writes one before every name in a view's query.
            self.search_paths[0] = transaction.value("SHOW search_path").await?.unwrap_or_default();
            transaction.run("SET LOCAL search_path = pg_catalog").await?;
        }
        let reached = reached_by(
            transaction,
            &Tokens::new(&sql.text, self.is_sqlite).without_comments(),
            LIVE_SCHEMA_OF_SQLITE,
        )
        .await?;
        let tables: Vec<&Relation> = self.tables().map(|table| &table.live.relation).collect();
        let views: Vec<(Relation, String)> = views_over(&reached, &tables, self.is_sqlite)
            .into_iter()
            .map(|view| (view.relation.clone(), view.text.clone()))
            .collect();
        let staged: Vec<Relation> =
            tables.into_iter().chain(views.iter().map(|(view, _)| view)).cloned().collect();
        self.views = views;
        if !self.is_sqlite {
            self.shadowed_schemas = Vec::from_iter(
                staged.iter().map(|relation| relation.schema.clone()).collect::<BTreeSet<_>>(),
            );
            self.guard = Some(Guard::new(transaction, staged, &reached).await?);
            transaction.set_search_path(&self.search_paths[0]).await?;
        }
        Ok(())
    }

    fn tables(&self) -> impl Iterator<Item = &StagedTable<'a>> {
        self.inputs.iter().chain([&self.own])
    }

    /// What a statement gets in place of the live table or view.
    fn stand_in_for(&self, live: &Relation) -> Relation {
        match self.shadowed_schemas.iter().position(|schema| *schema == live.schema) {
            Some(index) => Relation::new(&format!("{}_{index}", self.scratch_schema), &live.name),
            None => Relation::new("temp", &live.name),
        }
    }

    /// The view of the rows outside the run's partitions, on which updates and deletes are tried.
    fn outside_view(&self) -> Relation {
        Relation::new(if self.is_sqlite { "temp" } else { &self.scratch_schema }, "infill_outside")
    }

    fn made_schemas(&self) -> Vec<String> {
        let shadows = (0..self.shadowed_schemas.len())
            .map(|index| format!("{}_{index}", self.scratch_schema));
        shadows.chain([self.scratch_schema.clone()]).collect()
    }

    async fn make_schemas(&mut self, transaction: &mut UserTransaction<'_>) -> Result<(), String> {
        let schemas: String =
            self.made_schemas().iter().map(|schema| format!("CREATE SCHEMA {schema};")).collect();
        let refuse = format!(
            "CREATE FUNCTION {}.refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE '{OUTSIDE_ERROR}'; END $$",
            self.scratch_schema
        );
        if self.is_whole_copy {
            self.work.relation = self.stand_in_for(&self.own.live.relation);
        }
        transaction.run(&(schemas + &refuse)).await
    }

    /// Makes an empty table like the live one, and keeps the live rows of the run's partitions.
    async fn make_work_table(
        &mut self,
        transaction: &mut UserTransaction<'_>,
    ) -> Result<(), String> {
        let (live, work) = (&self.own.live, &self.work.relation);
        let own_rows = live
            .select(&live.columns, &self.own.place_rows(transaction).await?.condition(&self.set)?);
        if self.is_sqlite {
            let definitions = format!(
                "SELECT sql FROM {LIVE_SCHEMA_OF_SQLITE}.sqlite_schema WHERE tbl_name = {} COLLATE NOCASE AND (type = 'table' OR sql LIKE 'CREATE UNIQUE%') ORDER BY type DESC",
                quote_text(&live.relation.name)
            );
            for definition in transaction.rows(&definitions).await?.into_iter().flatten().flatten()
            {
                transaction.run(&definition).await?;
            }
            return transaction
                .run(&format!("CREATE TABLE {} AS {own_rows}", self.before.relation))
                .await;
        }
        let mut script = format!(
            "CREATE UNLOGGED TABLE {work} (LIKE {} INCLUDING DEFAULTS INCLUDING CONSTRAINTS INCLUDING GENERATED); CREATE UNLOGGED TABLE {} AS {own_rows};",
            live.relation, self.before.relation
        );
        for (column, sequence) in live
            .columns
            .iter()
            .filter_map(|column| Some((column, column.identity_sequence.as_ref()?)))
        {
            script += &format!(
                "ALTER TABLE {work} ALTER {} SET DEFAULT nextval({});",
                quote_name(&column.name),
                quote_text(sequence)
            );
        }
        transaction.run(&script).await?;
        // Only an upsert needs the unique indexes while it runs, and building them afterwards is much quicker.
        if self.has_upsert { self.copy_unique_indexes(transaction).await } else { Ok(()) }
    }

    async fn copy_unique_indexes(
        &self,
        transaction: &mut UserTransaction<'_>,
    ) -> Result<(), String> {
        let (live, work) =
            (self.own.live.relation.oid(), quote_text(&self.work.relation.to_string()));
        let query = format!(
            "SELECT format('ALTER TABLE %s ADD CONSTRAINT %I %s', {work}, conname, pg_get_constraintdef(oid)) FROM pg_constraint
                WHERE conrelid = {live} AND contype IN ('p', 'u', 'x')
             UNION ALL SELECT format('CREATE UNIQUE INDEX ON %s%s', {work}, substring(pg_get_indexdef(indexrelid) FROM ' USING .*')) FROM pg_index
                WHERE indrelid = {live} AND indisunique AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid AND conrelid = indrelid)"
        );
        for statement in transaction.rows(&query).await?.into_iter().flatten().flatten() {
            transaction.run(&statement).await?;
        }
        Ok(())
    }

    /// Looks at the work table again, and fills it if it has come into being for the first time.
    async fn fill_new_work_table(
        &mut self,
        transaction: &mut UserTransaction<'_>,
    ) -> Result<(), String> {
        self.work = self.work.relation.describe(transaction).await?;
        if !self.work.exists() || self.digest_outside.is_some() {
            return Ok(());
        }
        if self.before.exists() {
            self.work.insert_from(transaction, &self.before, "1 = 1").await?;
        }
        if self.is_whole_copy {
            for (source, condition) in sources_of(transaction, &self.own, &self.set).await? {
                self.work.insert_from(transaction, source, &condition).await?;
            }
        }
        self.digest_outside = Some(self.digest_of_other_rows(transaction).await?);
        Ok(())
    }

    /// It is empty if the work table has no rows outside the run's partitions.
    async fn digest_of_other_rows(
        &self,
        transaction: &mut UserTransaction<'_>,
    ) -> Result<String, String> {
        let placement =
            place_rows(transaction, self.own.asset, &[&self.own.live, &self.own.new, &self.work])
                .await?;
        // Columns that the run adds come last, so that they do not count for as long as they are null.
        let columns: Vec<Column> =
            self.own.live.columns.iter().chain(self.own.live.lacks(&self.work)).cloned().collect();
        let digests = compare::digests(
            transaction,
            &self.work,
            &columns,
            &outside_of(&placement.condition(&self.set)?),
            "'all'",
        )
        .await?;
        Ok(digests.into_values().next().unwrap_or_default())
    }

    async fn drop_stand_ins(
        &mut self,
        transaction: &mut UserTransaction<'_>,
    ) -> Result<(), String> {
        let script: String = self
            .stand_ins
            .drain(..)
            .rev()
            .map(|view| format!("DROP VIEW IF EXISTS {view};"))
            .collect();
        transaction.run(&script).await
    }

    async fn make_stand_ins(
        &mut self,
        transaction: &mut UserTransaction<'_>,
    ) -> Result<(), String> {
        self.drop_stand_ins(transaction).await?;
        let mut views: Vec<(Relation, String)> = Vec::new();
        for input in &self.inputs {
            let parts = queries_of(
                sources_of(transaction, input, &PartitionSet::default()).await?,
                &input.all_columns(),
            );
            views.push((
                self.stand_in_for(&input.live.relation),
                format!("AS {}", parts.join(" UNION ALL ")),
            ));
        }
        let columns =
            if self.work.exists() { self.work.columns.clone() } else { self.own.all_columns() };
        let other_rows = queries_of(sources_of(transaction, &self.own, &self.set).await?, &columns);
        let all_rows = [
            &other_rows[..],
            &Vec::from_iter(self.work.exists().then(|| self.work.select(&columns, "1 = 1"))),
        ]
        .concat();
        for (view, parts) in [
            (self.outside_view(), other_rows),
            (self.stand_in_for(&self.own.live.relation), all_rows),
        ] {
            if !self.is_whole_copy && !parts.is_empty() {
                // With a second part, PostgreSQL cannot pass a write through the view to the table under it.
                views.push((
                    view,
                    format!(
                        "AS {} UNION ALL SELECT * FROM ({}) AS no_rows WHERE 1 = 0",
                        parts.join(" UNION ALL "),
                        parts[0]
                    ),
                ));
            }
        }
        // A view over a table that the run has dropped cannot be made until that is back.
        for (view, text) in
            self.views.iter().filter(|_| self.work.exists() || !self.own.live.exists())
        {
            let tokens = Tokens::new(text, self.is_sqlite);
            let rest = match self.is_sqlite {
                true => tokens.rewritten(
                    tokens
                        .main_prefixes()
                        .map(|place| (place, String::new()))
                        .chain([(tokens.through_name(&view.name), String::new())])
                        .collect(),
                ),
                false => format!("AS {}", tokens.rewritten(self.redirections(&tokens, None, true))),
            };
            views.push((self.stand_in_for(view), rest));
        }
        for (view, rest) in views {
            transaction.run(&format!("CREATE VIEW {view} {rest}")).await?;
            self.stand_ins.push(view);
        }
        let outside = self.outside_view();
        if self.is_sqlite || !self.stand_ins.contains(&outside) {
            return Ok(());
        }
        transaction.run(&format!("CREATE TRIGGER refuse INSTEAD OF UPDATE OR DELETE ON {outside} FOR EACH ROW EXECUTE FUNCTION {}.refuse()", self.scratch_schema)).await
    }

    /// Fails if an update or a delete of the asset's table would reach a row outside the run's partitions.
    async fn probe(
        &self,
        transaction: &mut UserTransaction<'_>,
        tokens: &Tokens<'_>,
        values: &[BoundValue],
    ) -> Result<(), String> {
        let (outside, name) = (self.outside_view(), &self.own.live.relation.name);
        transaction.run("SAVEPOINT infill_probe").await?;
        if self.is_sqlite {
            let plain = tokens
                .rewritten(tokens.main_prefixes().map(|place| (place, String::new())).collect());
            let tokens = Tokens::new(&plain, true);
            transaction.run("CREATE TEMP TABLE infill_hits (hit)").await?;
            for mention in
                tokens.mentions(name).iter().filter(|mention| mention.usage == Use::Change)
            {
                if transaction
                    .execute(
                        &tokens.as_search(mention, &outside.to_string(), "infill_hits"),
                        values,
                    )
                    .await?
                    > 0
                {
                    return Err(OUTSIDE_ERROR.to_owned());
                }
            }
        } else {
            transaction
                .execute(
                    &tokens.rewritten(self.redirections(tokens, Some(&outside), false)),
                    values,
                )
                .await
                .map_err(explain)?;
        }
        transaction.run("ROLLBACK TO infill_probe; RELEASE infill_probe").await
    }

    /// Puts the schema of each stand-in just before its live schema on the search path, unless that has been done.
    async fn follow_search_path(
        &mut self,
        transaction: &mut UserTransaction<'_>,
    ) -> Result<(), String> {
        if self.is_sqlite
            || transaction.value("SHOW search_path").await?.as_ref() == Some(&self.search_paths[1])
        {
            return Ok(());
        }
        let (made, own) = (self.made_schemas(), &self.own.live.relation);
        let mut path: Vec<String> = transaction
            .rows("SELECT unnest(current_schemas(false))")
            .await?
            .into_iter()
            .flatten()
            .flatten()
            .collect();
        path.retain(|schema| !made.contains(schema));
        let holders = format!(
            "SELECT nspname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace WHERE relname = {}",
            quote_text(&own.name)
        );
        let holders: Vec<String> =
            transaction.rows(&holders).await?.into_iter().flatten().flatten().collect();
        self.is_plain_name_own =
            path.iter().find(|schema| holders.contains(schema)).or(path.first())
                == Some(&own.schema);

        let with_shadow = |schema: &String| {
            let shadow = self
                .shadowed_schemas
                .contains(schema)
                .then(|| self.stand_in_for(&Relation::new(schema, "")).schema);
            shadow.into_iter().chain([quote_name(schema)])
        };
        self.search_paths[1] = path.iter().flat_map(with_shadow).collect::<Vec<_>>().join(", ");
        transaction.set_search_path(&self.search_paths[1]).await
    }

    /// Whether `mention` means the live `table`. A name with a schema does only if `writes` has one too, or if any may.
    fn means(&self, mention: &Mention, table: &StagedTable, accepts_any_schema: bool) -> bool {
        let is_declared_with_schema =
            matches!(table.asset.spec.target(), Some(Target::Table { schema: Some(_), .. }));
        match &mention.schema {
            None => self.is_plain_name_own,
            Some(schema) if self.is_sqlite => schema == "main",
            Some(schema) => {
                *schema == table.live.relation.schema
                    && (accepts_any_schema || is_declared_with_schema)
            }
        }
    }

    /// The replacements that lead a statement to the stage. With `probed`, its updates and deletes go to that view.
    fn redirections(
        &self,
        tokens: &Tokens,
        probed: Option<&Relation>,
        is_view: bool,
    ) -> Vec<(std::ops::Range<usize>, String)> {
        let (mut replacements, own) = (Vec::new(), &self.own.live.relation);
        for mention in tokens
            .mentions(&own.name)
            .into_iter()
            .filter(|mention| self.means(mention, &self.own, is_view))
        {
            let target = match (mention.usage, probed) {
                (Use::Read, _) => continue,
                (Use::Index, _) if self.is_sqlite => continue,
                (Use::Change, Some(view)) if tokens.lacks_alias(&mention) => {
                    format!("{view} AS {}", quote_name(&own.name))
                }
                (Use::Change, Some(view)) => view.to_string(),
                _ => self.work.relation.to_string(),
            };
            replacements.push((mention.place, target));
        }
        if self.is_sqlite {
            replacements.extend(tokens.main_prefixes().map(|place| (place, String::new())));
            return replacements;
        }
        for table in self.tables() {
            let qualified = tokens
                .mentions(&table.live.relation.name)
                .into_iter()
                .filter(|mention| mention.schema.is_some() && self.means(mention, table, is_view));
            replacements.extend(qualified.map(|mention| {
                (mention.place, self.stand_in_for(&table.live.relation).to_string())
            }));
        }
        for (view, _) in &self.views {
            let qualified = tokens
                .mentions(&view.name)
                .into_iter()
                .filter(|mention| mention.schema.as_ref() == Some(&view.schema));
            replacements.extend(
                qualified.map(|mention| (mention.place, self.stand_in_for(view).to_string())),
            );
        }
        replacements
    }

    /// Runs one statement against the stage, and returns how many rows it affected.
    pub async fn execute(
        &mut self,
        transaction: &mut UserTransaction<'_>,
        verb: &str,
        text: &str,
        values: &[BoundValue],
    ) -> Result<u64, String> {
        if matches!(verb, "ATTACH" | "DETACH") {
            return Err(format!(
                "a staged run cannot {verb} a database, since its writes there could not be held back; run it without --stage"
            ));
        }
        let tokens = Tokens::new(text, self.is_sqlite);
        let uses: Vec<Use> = tokens
            .mentions(&self.own.live.relation.name)
            .iter()
            .filter(|mention| self.means(mention, &self.own, false))
            .map(|mention| mention.usage)
            .collect();
        // The statement would make an empty table of that name, in front of the one that is there.
        if let Some(name) = tokens
            .created_unless_it_exists()
            .filter(|_| !uses.contains(&Use::Define) || self.work.exists())
            && transaction.has_table(name).await?
        {
            return Ok(0);
        }
        let staged = tokens.rewritten(self.redirections(&tokens, None, false));
        if let Some(guard) = &self.guard {
            guard.check_statement(&Tokens::new(&staged, false).without_comments())?;
        }
        if uses.contains(&Use::Change) && self.stand_ins.contains(&self.outside_view()) {
            self.probe(transaction, &tokens, values).await?;
        }

        let is_in_the_way =
            matches!(verb, "DROP" | "ALTER") || (self.is_sqlite && uses.contains(&Use::Index));
        if is_in_the_way && !uses.is_empty() {
            self.drop_stand_ins(transaction).await?;
        }
        let rows = transaction.execute(&staged, values).await.map_err(explain)?;
        if let Some(guard) = &self.guard {
            guard.check_writes(transaction).await?;
        }
        if (is_in_the_way && !uses.is_empty()) || !self.work.exists() {
            // A table that the run has made from a query holds that query's rows, and is not to be filled as well.
            if uses.contains(&Use::Rewrite) && !self.work.exists() {
                self.digest_outside.get_or_insert(self.digest_of_staged_rows(transaction).await?);
            }
            self.fill_new_work_table(transaction).await?;
            self.make_stand_ins(transaction).await?;
        }
        self.follow_search_path(transaction).await?;
        Ok(rows)
    }

    /// What [`Self::digest_of_other_rows`] would be for a whole copy of a table that is not live yet.
    async fn digest_of_staged_rows(
        &self,
        transaction: &mut UserTransaction<'_>,
    ) -> Result<String, String> {
        let new = &self.own.new;
        let condition = self
            .own
            .place_rows(transaction)
            .await?
            .condition(&self.own.asset.differing.difference(&self.set))?;
        Ok(compare::digests(transaction, new, &new.columns, &condition, "'all'")
            .await?
            .into_values()
            .next()
            .unwrap_or_default())
    }

    /// Applies the remaining guards, compares the run's partitions, and keeps those that differ in the stage.
    pub async fn finish(
        mut self,
        transaction: &mut UserTransaction<'_>,
    ) -> Result<Vec<(Partition, Comparison)>, String> {
        if !self.is_sqlite {
            transaction.set_search_path(&self.search_paths[0]).await?;
        }
        self.work = self.work.relation.describe(transaction).await?;
        self.check_tables(transaction).await?;
        if Some(self.digest_of_other_rows(transaction).await?) != self.digest_outside {
            return Err(OUTSIDE_ERROR.to_owned());
        }
        if self.has_upsert && self.stand_ins.contains(&self.outside_view()) {
            self.check_conflicts(transaction).await?;
        } else if !self.has_upsert && !self.is_sqlite && !self.is_whole_copy {
            self.copy_unique_indexes(transaction).await?;
        }
        let sides = Sides {
            before: &self.before,
            after: &self.work,
            ignored_columns: &self.numbered_columns,
            scratch_schema: &self.scratch_schema,
        };
        let comparisons =
            compare::compare_and_keep(transaction, &mut self.own, &self.set, sides).await?;
        if !self.is_sqlite {
            transaction
                .run(&format!("DROP SCHEMA {} CASCADE", self.made_schemas().join(", ")))
                .await?;
        }
        Ok(comparisons)
    }

    /// Fails unless the run has left just its own table, in a shape that can be published.
    async fn check_tables(&self, transaction: &mut UserTransaction<'_>) -> Result<(), String> {
        let made = match &self.guard {
            Some(guard) => guard.made_in_transaction(transaction).await?,
            None => {
                let names = transaction.rows("SELECT name FROM main.sqlite_schema WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite%'").await?;
                names
                    .iter()
                    .filter_map(|row| Some(Relation::new("main", row[0].as_ref()?)))
                    .collect()
            }
        };
        let is_expected = |relation: &Relation| {
            let mut expected =
                self.stand_ins.iter().chain([&self.work.relation, &self.before.relation]);
            expected.any(|own| {
                own.schema == relation.schema && own.name.eq_ignore_ascii_case(&relation.name)
            })
        };
        if let Some(stray) = made.iter().find(|relation| !is_expected(relation)) {
            return Err(format!(
                "it leaves behind {}, which no `writes` declares; drop that before the end, or make it a temporary table",
                stray.name
            ));
        }
        let (live, work) = (&self.own.live, &self.work);
        if !work.exists() {
            return Err(format!(
                "it leaves no table {}; correct `table` in `writes`",
                live.relation.name
            ));
        }
        if let Some(column) = work.columns.iter().find(|column| {
            column.is_numbered && !live.exists() && self.own.asset.spec.is_partitioned()
        }) {
            return Err(format!(
                "its table is not live yet, so nothing can number {} across runs; create the table first",
                column.name
            ));
        }
        let earlier =
            Some(&self.own.new).filter(|_| !live.exists() && self.own.asset.spec.is_partitioned());
        match live
            .change_of_shape(work)
            .or(earlier.and_then(|earlier| earlier.change_of_shape(work)))
        {
            Some(change) => Err(format!(
                "the staged table {change}, and publishing can only add columns that may be null; alter the live table first"
            )),
            None => Ok(()),
        }
    }

    /// An upsert would have updated a row of another partition, or given way to it, if that had the same unique values.
    async fn check_conflicts(&self, transaction: &mut UserTransaction<'_>) -> Result<(), String> {
        let query = if self.is_sqlite {
            format!(
                "SELECT group_concat('\"' || replace(part.name, '\"', '\"\"') || '\"') FROM pragma_index_list({}, 'main') AS list, pragma_index_info(list.name, 'main') AS part
                 WHERE list.\"unique\" GROUP BY list.name HAVING count(part.name) = count(*)",
                quote_text(&self.work.relation.name)
            )
        } else {
            format!(
                "SELECT string_agg(pg_get_indexdef(indexrelid, position, true), ', ') FROM pg_index, generate_series(1, indnkeyatts) AS position
                 WHERE indrelid = {} AND indisunique GROUP BY indexrelid",
                self.work.relation.oid()
            )
        };
        for columns in transaction.rows(&query).await?.into_iter().flatten().flatten() {
            let clash = format!(
                "SELECT 1 FROM {} WHERE ({columns}) IN (SELECT {columns} FROM {}) LIMIT 1",
                self.outside_view(),
                self.work.relation
            );
            if transaction.value(&clash).await?.is_some() {
                return Err(format!(
                    "it changes rows outside its partitions: one of them has the same {columns} as a row that it writes; run it without --stage"
                ));
            }
        }
        Ok(())
    }
}

/// Where the rows of `table` are as it will be after publishing, leaving out those of `excluded`. Each source has a
/// condition.
async fn sources_of<'t>(
    transaction: &mut UserTransaction<'_>,
    table: &'t StagedTable<'_>,
    excluded: &PartitionSet,
) -> Result<Vec<(&'t Table, String)>, String> {
    let (placement, differing) = (table.place_rows(transaction).await?, &table.asset.differing);
    let sources = [
        (&table.live, outside_of(&placement.condition(&differing.union(excluded))?)),
        (&table.new, placement.condition(&differing.difference(excluded))?),
    ];
    Ok(sources.into_iter().filter(|(source, _)| source.exists()).collect())
}

fn queries_of(sources: Vec<(&Table, String)>, columns: &[Column]) -> Vec<String> {
    sources.iter().map(|(source, condition)| source.select(columns, condition)).collect()
}

/// Rewords the errors by which a database refuses a write to live data.
fn explain(error: String) -> String {
    let is_refused_view = [
        "cannot modify",
        "cannot insert into view",
        "cannot update view",
        "cannot delete from view",
    ]
    .iter()
    .any(|words| error.starts_with(words));
    match error.as_str() {
        "attempt to write a readonly database" => live_write_error("another table"),
        _ if is_refused_view => format!("{} ({error})", live_write_error("another table")),
        _ => error,
    }
}
