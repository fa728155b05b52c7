//! One entry of `params`: a default, or a table that also restricts the values.

use infill_core::catalog::{Param, ParamType};
use infill_wire::Result;
use regex::Regex;

use super::document::Node;
use super::reference;

pub fn read(node: Node) -> Result<Param> {
    if !node.is_table() {
        return Ok(Param { default: node.text()?, ..Param::default() });
    }
    let table = node.table(reference::PARAM)?;
    let default = table.get("default").ok_or_else(|| node.error("has no `default`; add one"))?;
    let kind = table.read("type", |it| it.parsed(str::parse))?;
    let bound = |key: &str| {
        table.read(key, |it| match (kind, it.text()?.replace('_', "").parse::<f64>()) {
            (Some(ParamType::Integer | ParamType::Number), Ok(bound)) if bound.is_finite() => {
                Ok(bound)
            }
            (Some(ParamType::Integer | ParamType::Number), _) => Err(it.expected("a number")),
            _ => Err(it.error("needs type = \"integer\" or \"number\" beside it")),
        })
    };
    let param = Param {
        default: default.text()?,
        description: table.read("description", |it| it.text())?,
        kind,
        choices: table.list("choices", |it| it.text())?,
        pattern: table.read("pattern", read_pattern)?,
        min: bound("min")?,
        max: bound("max")?,
    };
    if !param.allows(&param.default) {
        return Err(default.expected(&param.rule().unwrap_or_default()));
    }
    Ok(param)
}

fn read_pattern(node: Node) -> Result<(String, Regex)> {
    let written = node.written()?;
    // Alone first, since `a)|(b` is whole only inside the anchors, which it would then escape.
    let whole = Regex::new(&written).and_then(|_| Regex::new(&format!(r"\A(?:{written})\z")));
    let whole = whole.map_err(|error| {
        let cause = error.to_string();
        node.error(format!(
            "is not a regular expression ({})",
            cause.lines().last().unwrap_or_default().trim_start_matches("error: ")
        ))
    })?;
    Ok((written, whole))
}
