//! Shows how the code that built a partition differs from today's.

use std::collections::BTreeMap;
use std::time::Duration;

use infill_config::Secrets;
use infill_core::catalog::{Code, CodePart, ListedPart};
use infill_core::text::KeptText;
use infill_store::Transaction;
use infill_wire::{CodeChange, Error, Result, words};
use similar::TextDiff;

/// An edit of a folder can touch thousands of files, and nobody reads that many diffs.
const MAX_DIFFS: usize = 50;
/// After this long, the search for the shortest diff settles for a longer one.
const DIFF_TIMEOUT: Duration = Duration::from_millis(100);

/// One part as it was and as it is. It is absent on one side if it was added or removed.
type ChangedPart<'a> = (Option<&'a ListedPart>, Option<&'a CodePart>);

/// The differences between the code with the listing `listing_hash` and `today`'s. Parts that differ
/// only in comments or layout are left out, since they made nothing stale.
pub(super) async fn code_changes(
    tx: &mut Transaction,
    listing_hash: &str,
    today: &Code,
    secrets: &Secrets,
) -> Result<Vec<CodeChange>> {
    let listing: Vec<ListedPart> =
        serde_json::from_str(&tx.text(listing_hash).await?).map_err(|error| {
            Error::system(format!("the stored list of code cannot be read: {error}"))
        })?;
    let changed = changed_parts(&listing, &today.parts);
    let shown = &changed[..changed.len().min(MAX_DIFFS)];
    let old_texts =
        tx.texts(shown.iter().filter_map(|(old, _)| (*old)?.text.as_deref()).collect()).await?;

    let mut changes = Vec::new();
    for (old, new) in shown {
        let old_text = old.map_or(Some(""), |old| Some(&*old_texts[old.text.as_ref()?]));
        let new_text =
            new.map_or(Some(""), |new| new.text.as_ref().map(|KeptText { text, .. }| &**text));
        let old_name = old.map(|old| label(&old.path, &old.section));
        let new_name = new.map(|new| label(&new.path, &new.section));
        let diff = match old_text.zip(new_text) {
            // A secret may have been declared since the old text was stored.
            Some((old_text, new_text)) => unified_diff(
                [&secrets.mask(old_text), &secrets.mask(new_text)],
                [old_name, new_name],
            ),
            None => "It has changed, and is too large to show or is not text.\n".to_owned(),
        };
        let path = new.map(|new| &new.path).or(old.map(|old| &old.path));
        changes.push(CodeChange { path: path.cloned().unwrap_or_default(), diff });
    }
    if changed.len() > shown.len() {
        let rest = words::count((changed.len() - shown.len()) as u64, "more file");
        changes.push(CodeChange { path: "…".to_owned(), diff: format!("{rest} changed too.\n") });
    }
    Ok(changes)
}

fn changed_parts<'a>(old: &'a [ListedPart], new: &'a [CodePart]) -> Vec<ChangedPart<'a>> {
    let mut unpaired: BTreeMap<_, _> =
        old.iter().map(|part| ((&part.path, &part.section), part)).collect();
    let mut pairs: Vec<ChangedPart> = new
        .iter()
        .map(|part| (unpaired.remove(&(&part.path, &part.section)), Some(part)))
        .collect();
    // The model's or the asset's own code comes first, and so is known even if its file was renamed.
    let first_old = old.first().map(|first| &first.path);
    let first_new = new.first().map(|first| &first.path);
    for (old, new) in pairs.iter_mut().filter(|(old, _)| old.is_none()) {
        if let Some((new, path)) = new.filter(|new| Some(&new.path) == first_new).zip(first_old) {
            *old = unpaired.remove(&(path, &new.section));
        }
    }
    pairs.extend(unpaired.into_values().map(|removed| (Some(removed), None)));
    pairs.retain(|(old, new)| old.map(|old| &old.meaning) != new.map(|new| &new.meaning));
    pairs
}

fn label(path: &str, section: &str) -> String {
    if section.is_empty() { path.to_owned() } else { format!("{path} ({section})") }
}

/// Each array has the old side and then the new. A side that has no name does not exist.
fn unified_diff(texts: [&str; 2], names: [Option<String>; 2]) -> String {
    let [old, new] = texts.map(|text| match text.strip_suffix('\n').unwrap_or(text) {
        "" => String::new(),
        lines => format!("{lines}\n"),
    });
    if old == new {
        return "It has changed, in a way that cannot be shown, such as in a masked value.\n"
            .to_owned();
    }
    let [old_name, new_name] = names.map(|name| name.unwrap_or_else(|| "/dev/null".to_owned()));
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(&old, &new);
    diff.unified_diff().header(&old_name, &new_name).to_string()
}
