//! Lists and conditions that update their nodes in place. Unlike Leptos's `For`, [`Each`] lets an
//! item change without rebuilding its row.

use std::sync::Arc;

use leptos::prelude::*;

/// Draws each item once, over a memo that follows that item through later versions of the list.
#[component]
pub fn Each<T, Render, Row>(
    items: Memo<Vec<T>>,
    /// Tells an item from the others, given its index and the item. The default is the index, which
    /// suits lists whose items do not move.
    #[prop(default = |index, _| index.to_string())]
    key: fn(usize, &T) -> String,
    children: Render,
) -> AnyView
where
    T: Clone + Default + PartialEq + Send + Sync + 'static,
    Render: Fn(Memo<T>) -> Row + Send + Sync + 'static,
    Row: IntoView + 'static,
{
    let keys = Memo::new(move |_| -> Vec<String> {
        let items = items.read();
        items.iter().enumerate().map(|(index, item)| key(index, item)).collect()
    });
    let row = move |wanted: String| {
        let item = Memo::new(move |previous: Option<&T>| {
            let index = keys.read().iter().position(|key| *key == wanted);
            let items = items.read();
            // A row can be asked for its item once more after the item has left the list.
            index.and_then(|index| items.get(index)).or(previous).cloned().unwrap_or_default()
        });
        children(item).into_any()
    };
    keyed_rows(keys, Arc::new(row))
}

/// This is not generic, so that the bundle holds only one copy of the code that compares lists.
fn keyed_rows(
    keys: Memo<Vec<String>>,
    row: Arc<dyn Fn(String) -> AnyView + Send + Sync>,
) -> AnyView {
    view! { <For each=move || keys.get() key=String::clone children=move |key| row(key) /> }
        .into_any()
}

/// Draws its children while a condition holds, and builds them anew only when that starts to hold.
#[component]
pub fn When(holds: impl Fn() -> bool + Send + Sync + 'static, children: ChildrenFn) -> AnyView {
    shown_while(Memo::new(move |_| holds()), children)
}

/// This is not generic, so that the bundle holds only one copy of it.
fn shown_while(holds: Memo<bool>, children: ChildrenFn) -> AnyView {
    (move || holds.get().then(|| untrack(|| children()))).into_any()
}
