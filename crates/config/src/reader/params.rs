//! Reads one entry of `params`: a default value, or a table that also restricts the values.

use infill_core::catalog::{ParamSpec, ParamType};
use infill_wire::Result;
use regex::Regex;

use super::document::Setting;
use super::schema;

pub fn read(setting: Setting) -> Result<ParamSpec> {
    if !setting.is_table() {
        return Ok(ParamSpec { default: setting.text()?, ..ParamSpec::default() });
    }
    let table = setting.table(schema::PARAM)?;
    let default = table.get("default").ok_or_else(|| setting.error("has no `default`; add one"))?;
    let kind = table.read("type", |value| value.parsed(str::parse))?;
    let bound = |key: &str| {
        table.read(key, |value| match (kind, value.text()?.replace('_', "").parse::<f64>()) {
            (Some(ParamType::Integer | ParamType::Number), Ok(bound)) if bound.is_finite() => {
                Ok(bound)
            }
            (Some(ParamType::Integer | ParamType::Number), _) => Err(value.expected("a number")),
            _ => Err(value.error("needs type = \"integer\" or \"number\" beside it")),
        })
    };
    let param = ParamSpec {
        default: default.text()?,
        description: table.read("description", |value| value.text())?,
        kind,
        choices: table.list("choices", |value| value.text())?,
        pattern: table.read("pattern", read_pattern)?,
        min: bound("min")?,
        max: bound("max")?,
    };
    if !param.allows(&param.default) {
        return Err(default.expected(&param.rule().unwrap_or_default()));
    }
    Ok(param)
}

/// Returns the pattern as it was written, and compiled so that it must match a whole value.
fn read_pattern(setting: Setting) -> Result<(String, Regex)> {
    let written = setting.as_written()?;
    // The pattern is first compiled alone. One such as `a)|(b` is valid only inside the anchoring
    // group, from which it would then break out.
    let anchored = Regex::new(&written).and_then(|_| Regex::new(&format!(r"\A(?:{written})\z")));
    let anchored = anchored.map_err(|error| {
        let cause = error.to_string();
        setting.error(format!(
            "is not a regular expression ({})",
            cause.lines().last().unwrap_or_default().trim_start_matches("error: ")
        ))
    })?;
    Ok((written, anchored))
}
