//! Finds the inputs that a microbatch model reads outside its own window.
//!
//! dbt limits a batch's read of an input to the batch's window only if that input has an
//! `event_time`, and the model does not call `.render()` on it. infill takes a day to depend on the
//! same day of its input, which is then a guess until `offsets` say how far the model looks.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use infill_core::catalog::AssetSpec;
use infill_core::catalog::dbt::ModelKind;
use regex::Regex;

use crate::dbt::{DbtNode, Manifest};

/// Captures the arguments of a `ref()` or `source()` on which `.render()` is called.
static RENDERED_CALL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\b(?:ref|source)\s*\(([^()]*)\)\s*\.\s*render\s*\(")
        .expect("the pattern is a constant")
});

/// A warning for each such input. `specs` is by unique id, and `with_offsets` names the inputs for
/// which the model's `depends_on` declares offsets.
pub fn find_unbounded_reads(
    manifest: &Manifest,
    model: &DbtNode,
    specs: &BTreeMap<&str, AssetSpec>,
    with_offsets: &[String],
) -> Vec<String> {
    let mut causes = BTreeMap::new();
    for input in manifest.inputs(model).filter(|_| model.kind() == ModelKind::Microbatch) {
        let cause = if is_rendered(model, input) {
            format!("it calls .render() on {}", input.asset_name())
        } else if input.config.event_time.is_null() {
            format!("{} has no event_time", input.asset_name())
        } else {
            continue;
        };
        let tables =
            if input.holds_no_data() { manifest.inputs_through_views(input) } else { vec![input] };
        for spec in tables.iter().map(|table| &specs[&*table.unique_id]) {
            if spec.time.is_some() && !with_offsets.contains(&spec.name) {
                causes.insert(&spec.name, cause.clone());
            }
        }
    }
    let reader = &specs[&*model.unique_id].name;
    let warning = |(input, cause)| {
        format!(
            "the read of {input} by {reader} is unbounded, because {cause}, yet only the same window is \
             waited for or makes it stale; say how far it looks in its `depends_on`, as with \
             {{ asset = \"{input}\", offsets = [-6, 0] }}"
        )
    };
    causes.into_iter().map(warning).collect()
}

fn is_rendered(model: &DbtNode, input: &DbtNode) -> bool {
    RENDERED_CALL
        .captures_iter(model.raw_code.as_deref().unwrap_or_default())
        .any(|call| call[1].split(['\'', '"']).any(|argument| argument == input.name))
}
