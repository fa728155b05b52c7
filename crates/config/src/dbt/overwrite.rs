//! Finds the settings under which dbt replaces a model's whole table on every call.
//!
//! A call for one window of such a model succeeds, and drops the rows of every other window.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{DbtNode, Manifest};

/// Captures the start of the expression that a `config()` call gives to `full_refresh`.
static INLINE_FULL_REFRESH: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"full_refresh['"]?[ \t]*[=:]([^,}]*)"#).expect("the pattern is a constant")
});

/// Names the setting that makes a call replace the whole table, and says how to change it.
///
/// `run_variables` names the dbt variables and environment variables that each run is given. The
/// manifest is parsed without them, so it does not show what they would make of a setting.
pub fn find_overwriting_setting<'a>(
    model: &DbtNode,
    manifest: &Manifest,
    mut run_variables: impl Iterator<Item = &'a String>,
) -> Option<String> {
    // dbt has already merged the model's `config()`, its properties and its folders into this.
    if !matches!(model.config.full_refresh, Value::Null | Value::Bool(false)) {
        return Some(
            "its dbt configuration has full_refresh=true; remove that from its config(), its \
             properties file or dbt_project.yml, or set full_refresh=false on the model"
                .to_owned(),
        );
    }
    if let Some(name) = run_variables.find(|name| full_refresh_reads(model, name)) {
        return Some(format!(
            "its full_refresh depends on `{name}`, which infill sets for each run; set \
             full_refresh=false on the model"
        ));
    }
    overwrites_on_insert(model, manifest).then(|| {
        "its incremental_strategy is insert_overwrite, with no warehouse partitions to limit it; \
         choose a strategy that replaces only some rows, such as microbatch"
            .to_owned()
    })
}

fn full_refresh_reads(model: &DbtNode, variable: &str) -> bool {
    let inline = INLINE_FULL_REFRESH
        .captures_iter(model.raw_code.as_deref().unwrap_or_default())
        .filter_map(|captures| Some(captures.get(1)?.as_str()));
    let in_yaml = model.unrendered_config.get("full_refresh").and_then(Value::as_str);
    inline
        .chain(in_yaml)
        .any(|expression| expression.split(['\'', '"']).any(|quoted| quoted == variable))
}

/// Snowflake's `insert_overwrite` always replaces the table. Spark's does so unless the table is
/// partitioned or clustered.
fn overwrites_on_insert(model: &DbtNode, manifest: &Manifest) -> bool {
    let config = &model.config;
    config.incremental_strategy == "insert_overwrite"
        && match manifest.metadata.adapter_type.as_deref() {
            Some("snowflake") => true,
            Some("spark" | "databricks") => {
                config.partition_by.is_null() && config.liquid_clustered_by.is_null()
            }
            _ => false,
        }
}
