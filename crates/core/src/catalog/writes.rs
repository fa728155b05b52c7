//! Where an asset's data lies, which infill has to know in order to build it aside.

use jiff::tz::TimeZone;

use super::dbt::ModelKind;
use super::{AssetSpec, Builder, Command, Database};

/// An asset's `writes` setting, or what its dbt model says in place of one.
#[derive(Clone, Debug)]
pub struct Writes {
    pub target: Target,
    /// The columns that identify a row, by which a diff pairs its old and new state.
    pub unique: Vec<String>,
    /// Changes when the data would lie elsewhere. It is kept with what is staged, so that an edit cannot redirect a
    /// publish.
    pub identity: String,
}

#[derive(Clone, Debug)]
pub enum Target {
    /// A table in the database of the asset's `sql`.
    Table {
        schema: Option<String>,
        name: String,
        columns: PartitionColumns,
    },
    /// A template of each partition's file or folder, relative to the asset's folder.
    Path(String),
    /// The relation of the asset's dbt model.
    Dbt(PartitionColumns),
    Commands(Box<StageCommands>),
}

/// The columns that place a row in a partition.
#[derive(Clone, Debug, Default)]
pub struct PartitionColumns {
    pub time: Option<String>,
    /// `time` is a dbt model's `event_time`, which goes into SQL as it is written.
    pub is_event_time: bool,
    /// One for each key axis, in their order.
    pub keys: Vec<String>,
    /// The zone of a time column that has none.
    pub timezone: Option<TimeZone>,
}

/// The commands with which a project stages data in a system that infill does not know.
#[derive(Clone, Debug)]
pub struct StageCommands {
    pub prepare: Command,
    pub compare: Command,
    pub publish: Command,
    pub undo: Command,
    pub discard: Command,
}

impl AssetSpec {
    pub fn target(&self) -> Option<&Target> {
        self.writes.as_ref().map(|writes| &writes.target)
    }

    /// The database that its `sql` runs in.
    pub fn database(&self) -> Option<&Database> {
        match &self.builder {
            Some(Builder::Sql(sql)) => Some(&sql.database),
            _ => None,
        }
    }

    /// Whether one step publishes both assets, as one transaction does for the tables of a database.
    pub fn is_published_with(&self, other: &Self) -> bool {
        match (self.target(), other.target()) {
            (Some(Target::Table { .. }), Some(Target::Table { .. })) => {
                self.database() == other.database()
            }
            (Some(Target::Path(_)), Some(Target::Path(_)))
            | (Some(Target::Dbt(_)), Some(Target::Dbt(_))) => true,
            _ => self.name == other.name,
        }
    }

    /// Whether a staged run of this asset can be shown the staged data of `input`. Where a project's own commands stage
    /// an input, a command that reads it finds it through `INFILL_STAGE`.
    pub fn can_read_staged(&self, input: &Self) -> bool {
        let is_own_code = matches!(self.target(), Some(Target::Commands(_) | Target::Path(_)));
        self.is_published_with(input)
            || (is_own_code && matches!(input.target(), Some(Target::Commands(_))))
    }

    /// Whether its staged runs work in tables that the backfill's other runs use too, and so go one at a time.
    pub fn stages_one_run_at_a_time(&self) -> bool {
        match self.target() {
            Some(Target::Table { .. }) => matches!(self.database(), Some(Database::Sqlite(_))),
            target => matches!(target, Some(Target::Dbt(_))),
        }
    }

    /// Why it cannot be staged, with the fix, in words that follow "cannot be staged, because".
    pub fn staging_refusal(&self) -> Option<String> {
        let Some(model) = self.dbt_model() else {
            return self
                .writes
                .is_none()
                .then(|| format!("it has no `writes`; add {}", self.example_of_writes()));
        };
        let mentions_the_target =
            || model.written_code.iter().any(|text| text.contains("target.name"));
        let cause = if model.project.stage_target.is_none() {
            "[dbt] has no `stage_target`; add a target with another schema to profiles.yml, and name it there"
        } else if self.writes.is_none() {
            return Some(format!(
                "its model has no `event_time`; add {}",
                self.example_of_writes()
            ));
        } else if model.is_only_refreshed
            || model.calls_functions
            || model.kind == ModelKind::Function
        {
            "dbt makes a function or a materialized view for it, which cannot be swapped; run it directly"
        } else if mentions_the_target() {
            "its code reads `target.name`, so the stage's target could give other rows; use a var for that"
        } else {
            return None;
        };
        Some(cause.to_owned())
    }

    fn example_of_writes(&self) -> String {
        let name = &self.name;
        let parts = match &self.builder {
            Some(Builder::Sql(_) | Builder::Dbt(_)) => {
                let table = self.database().map(|_| format!("table = \"{name}\""));
                let time = self.time.as_ref().map(|_| "time = \"COLUMN\"".to_owned());
                let key = self.has_keys().then(|| "key = \"COLUMN\"".to_owned());
                [table, time, key].into_iter().flatten().collect::<Vec<_>>().join(", ")
            }
            Some(Builder::Command(_) | Builder::Pipes(_)) if self.is_partitioned() => {
                format!("path = \"{name}/{{{{ partition }}}}.csv\"")
            }
            Some(Builder::Command(_) | Builder::Pipes(_)) => format!("path = \"{name}.csv\""),
            _ => "prepare, compare, publish, undo, discard".to_owned(),
        };
        format!("writes = {{ {parts} }}")
    }
}
