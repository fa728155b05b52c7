//! The environment variables that dbt reads as options, and which of them a call may see.

/// dbt reads each option under both prefixes, and prefers the first.
const PREFIXES: [&str; 2] = ["DBT_ENGINE_", "DBT_"];

/// The options that would make a call build something other than what infill records.
const WITHHELD_OPTIONS: [&str; 24] = [
    // These change which rows are written or kept.
    "FULL_REFRESH",
    "EMPTY",
    "SAMPLE",
    "EVENT_TIME_START",
    "EVENT_TIME_END",
    // These point `ref()` at the relations of another environment.
    "DEFER",
    "DEFER_STATE",
    "DEFER_TO_STATE",
    "FAVOR_STATE",
    "FAVOR_STATE_MODE",
    "STATE",
    "ARTIFACT_STATE_PATH",
    // These change which nodes are selected.
    "RESOURCE_TYPES",
    "EXCLUDE_RESOURCE_TYPES",
    "INDIRECT_SELECTION",
    "INCLUDE_SAVED_QUERY",
    "EXPORT_SAVED_QUERIES",
    // These let dbt go by an earlier parse or a recording, instead of the files and the warehouse.
    "PARTIAL_PARSE_FILE_DIFF",
    "PARTIAL_PARSE_FILE_PATH",
    "PP_FILE_DIFF_TEST",
    "RECORDER_MODE",
    // These turn off the queries, printing and files that infill gets its answers from.
    "INTROSPECT",
    "NO_PRINT",
    "WRITE_JSON",
];

/// The variables that choose the warehouse. Calls do see them, so the manifest depends on them.
pub(super) const CONNECTION_VARIABLES: [&str; 3] =
    ["DBT_TARGET", "DBT_PROFILE", "DBT_PROFILES_DIR"];

/// The variables to remove from the environment of every call of dbt.
pub fn env_vars_to_remove() -> Vec<String> {
    WITHHELD_OPTIONS.into_iter().flat_map(with_each_prefix).collect()
}

/// Every name under which dbt may find the value of `variable`. It copies an option from one
/// prefix to the other, even for a project's own `env_var()`.
pub(super) fn spellings(variable: &str) -> Vec<String> {
    match PREFIXES.iter().find_map(|prefix| variable.strip_prefix(prefix)) {
        Some(option) => with_each_prefix(option).into(),
        None => vec![variable.to_owned()],
    }
}

/// What dbt finds in `variable`, under the spelling that it prefers.
pub(super) fn value_of(variable: &str) -> Option<String> {
    let mut values = spellings(variable).into_iter().flat_map(std::env::var);
    values.find(|value| !value.is_empty())
}

fn with_each_prefix(option: &str) -> [String; 2] {
    PREFIXES.map(|prefix| format!("{prefix}{option}"))
}
