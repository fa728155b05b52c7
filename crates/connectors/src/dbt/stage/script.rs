//! Puts a question to one of the Jinja scripts that work on the stage, and reads its answers.
//!
//! The question is JSON in environment variables, so that no key or name is ever read as Jinja. Each answer is a line
//! of JSON, which starts with a word for its kind.

use infill_config::dbt::{StagedProject, env_vars_to_remove, prepare_command_line};
use infill_core::catalog::{PartitionColumns, Target, render};
use infill_core::partition::PartitionSet;
use infill_process::Program;
use infill_process::group::StopRequest;
use serde_json::{Map, Value, json};

use super::relations;
use crate::dbt::errors::{LOG_OPTIONS, first_logged_error};
use crate::stage::{RowPlacement, Stage, StagedAsset, StepContext, TextRow, TimeForm, quote_name};

/// dbt gives the macros that a query defines this prefix.
const SHARED_MACROS: &str = include_str!("shared.jinja");
const ANSWER_PREFIX: &str = "infill ";
/// One environment variable may hold 128 KB.
const CHARACTERS_PER_VARIABLE: usize = 30_000;

#[derive(Clone, Copy)]
pub enum Script {
    Prepare,
    Compare,
    Switch,
    Drop,
}

/// Each answer's kind, and the rest of it.
pub struct Answers(Vec<(String, Value)>);

/// A script that did not reach its end, with what it had answered by then.
pub struct Unanswered {
    pub cause: String,
    pub answers: Answers,
}

impl From<Unanswered> for String {
    fn from(unanswered: Unanswered) -> Self {
        unanswered.cause
    }
}

impl Script {
    fn text(self) -> &'static str {
        match self {
            Self::Prepare => include_str!("prepare.jinja"),
            Self::Compare => include_str!("compare.jinja"),
            Self::Switch => include_str!("switch.jinja"),
            Self::Drop => include_str!("drop.jinja"),
        }
    }

    /// Runs it in the live target, with the `env` of `asset`.
    pub async fn run(
        self,
        steps: &StepContext<'_>,
        asset: &StagedAsset,
        question: &Value,
    ) -> Result<Answers, Unanswered> {
        let characters: Vec<char> = question.to_string().chars().collect();
        let parts: Vec<String> =
            characters.chunks(CHARACTERS_PER_VARIABLE).map(String::from_iter).collect();
        let script = format!(
            "{{% set parts = {} %}}{SHARED_MACROS}{{% if execute %}}{}{{{{ dbt_macro__answer('end', none) }}}}{{% endif %}}",
            parts.len(),
            self.text()
        );
        let arguments = ["--print", "--inline", &script].map(str::to_owned).into();
        let variables = parts
            .into_iter()
            .enumerate()
            .map(|(index, part)| (format!("INFILL_QUESTION_{index}"), part))
            .collect();
        let (ended, scratch) = compile(steps, asset, arguments, variables)
            .await
            .map_err(|cause| Unanswered { cause, answers: Answers(Vec::new()) })?;

        let printed = std::fs::read_to_string(scratch.path().join("printed")).unwrap_or_default();
        let answers = Answers(
            printed
                .lines()
                .filter_map(|line| serde_json::from_str(line.strip_prefix(ANSWER_PREFIX)?).ok())
                .collect(),
        );
        match ended {
            _ if !answers.only("refusal").is_null() => Err(Unanswered {
                cause: answers.only("refusal").as_str().unwrap_or_default().to_owned(),
                answers,
            }),
            Ok(()) if answers.has("end") => Ok(answers),
            ended => Err(Unanswered {
                cause: ended.err().unwrap_or("dbt exited 0 without an answer".to_owned()),
                answers,
            }),
        }
    }
}

/// Runs `dbt compile` in the live target. Returns how it ended, and the folder with its files and what it printed.
pub async fn compile(
    steps: &StepContext<'_>,
    asset: &StagedAsset,
    arguments: Vec<String>,
    variables: Vec<(String, String)>,
) -> Result<(Result<(), String>, tempfile::TempDir), String> {
    let project = &asset.model()?.project;
    let scratch = tempfile::tempdir_in(steps.supervisor.scratch_dir())
        .map_err(|error| format!("cannot make a temporary folder: {error}"))?;
    // The answers hold rows, which must not go to a log that viewers can read.
    let mut words: Vec<String> =
        ["sh", "-c", "exec \"$@\" > \"$0\"", &scratch.path().join("printed").to_string_lossy()]
            .map(str::to_owned)
            .into();
    words.extend(prepare_command_line(project, "compile", Map::new(), scratch.path()));
    words.extend(LOG_OPTIONS.into_iter().chain(["--quiet"]).map(str::to_owned).chain(arguments));
    let mut program = Program::new(&words, &project.dir);
    program.set_variables(
        asset.spec.env.iter().filter_map(|(name, template)| {
            Some((name, render(template, &Default::default()).ok()?))
        }),
    );
    program.set_variables(variables);
    program.remove_variables(env_vars_to_remove());
    program.stop_request = StopRequest::Interrupt;
    let ended = steps.run(program, asset.spec.grace).await;
    Ok((
        ended.map_err(|cause| first_logged_error(scratch.path(), steps.secrets).unwrap_or(cause)),
        scratch,
    ))
}

impl Answers {
    pub fn has(&self, kind: &str) -> bool {
        self.0.iter().any(|(own, _)| own == kind)
    }

    /// The answer of a kind that comes once. It is null if there is none.
    pub fn only(&self, kind: &str) -> Value {
        self.0
            .iter()
            .find(|(own, _)| own == kind)
            .map(|(_, answer)| answer.clone())
            .unwrap_or_default()
    }

    pub fn rows(&self, kind: &str) -> Vec<TextRow> {
        self.0
            .iter()
            .filter(|(own, _)| own == kind)
            .filter_map(|(_, row)| serde_json::from_value(row.clone()).ok())
            .collect()
    }
}

/// Places the asset's rows, if its time column has `form`.
pub fn placement_of(asset: &StagedAsset, form: Option<TimeForm>) -> RowPlacement<'_> {
    let mut placement =
        RowPlacement { space: &asset.space, time: None, keys: Vec::new(), timezone: None };
    if let Some(Target::Dbt(PartitionColumns { time, is_event_time, keys, timezone })) =
        asset.spec.target()
    {
        placement.time = time
            .as_ref()
            .map(|time| if *is_event_time { time.clone() } else { quote_name(time) })
            .zip(form);
        placement.keys =
            keys.iter().map(|key| format!("cast({} as varchar)", quote_name(key))).collect();
        placement.timezone = timezone.as_ref();
    }
    placement
}

/// What the scripts need to know of an asset's table. Only they can see the type of its time column, so each of `sets`
/// is placed for every form of one, or has the reason why it cannot be.
pub fn question_about(
    project: &StagedProject,
    stage: &Stage,
    asset: &StagedAsset,
    sets: &[(&str, &PartitionSet)],
) -> Result<Value, String> {
    let [live, staged] = relations(project, stage, &asset.model()?.unique_id)
        .map_err(|cause| asset.refusal(cause))?;
    let mut question = json!({
        "asset": asset.spec.name,
        "live": live,
        "staged": staged,
        "is_partitioned": asset.spec.is_partitioned(),
        "time": placement_of(asset, Some(TimeForm::Date)).time.map(|(column, _)| column),
    });
    for (name, set) in sets {
        for (form_name, form) in [
            ("date", TimeForm::Date),
            ("instant", TimeForm::Instant),
            ("wall_clock", TimeForm::WallClock),
        ] {
            let placement = placement_of(asset, Some(form));
            question[name][form_name] = match placement
                .condition(set)
                .and_then(|condition| Ok((condition, placement.name_expression(set)?)))
            {
                Ok((condition, name)) => json!({ "condition": condition, "name": name }),
                Err(cause) => json!({ "refusal": asset.refusal(cause) }),
            };
        }
    }
    Ok(question)
}
