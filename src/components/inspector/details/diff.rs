//! Draws how the code of a stale partition has changed.

use infill_wire::CodeChange;
use leptos::prelude::*;

/// One file or setting, with its unified diff.
#[component]
pub fn CodeDiff(change: Memo<CodeChange>) -> AnyView {
    let lines = move || {
        let diff = &change.read().diff;
        // The two lines before the first hunk name the file, as the caption does.
        let body = diff.find("\n@@").map_or(diff.as_str(), |hunk| &diff[hunk + 1..]);
        body.lines().map(diff_line).collect_view()
    };
    view! {
        <figure class="diff">
            <figcaption class="code">{move || change.read().path.clone()}</figcaption>
            <pre class="code" tabindex="0">{lines}</pre>
        </figure>
    }
    .into_any()
}

/// The line keeps its sign, so that what changed is not told by colour alone.
fn diff_line(line: &str) -> AnyView {
    let class = match line.bytes().next() {
        Some(b'+') => "added",
        Some(b'-') => "removed",
        Some(b'@') => "text-muted",
        _ => "",
    };
    view! { <span class=class>{format!("{line}\n")}</span> }.into_any()
}
