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
    let keys = move || -> Vec<String> {
        let items = items.read();
        items.iter().enumerate().map(|(index, item)| key(index, item)).collect()
    };
    let row = move |wanted: String| {
        let item = Memo::new(move |previous: Option<&T>| {
            let items = items.read();
            let found = items.iter().enumerate().find(|(index, item)| key(*index, item) == wanted);
            // A row can be asked for its item once more after the item has left the list.
            found.map(|(_, item)| item).or(previous).cloned().unwrap_or_default()
        });
        children(item).into_any()
    };
    keyed_rows(Box::new(keys), Arc::new(row))
}

/// This is not generic, so that the bundle holds only one copy of the code that compares lists.
fn keyed_rows(
    keys: Box<dyn Fn() -> Vec<String> + Send>,
    row: Arc<dyn Fn(String) -> AnyView + Send + Sync>,
) -> AnyView {
    view! { <For each=keys key=String::clone children=move |key| row(key) /> }.into_any()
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
