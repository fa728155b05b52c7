//! Keeps a page's data current without redrawing the page.
//!
//! A view is built once, over a memo of its data. Updates flow through that memo to the few nodes
//! that changed, which is what leaves focus, selection and scroll position alone.

use std::cell::Cell;
use std::pin::Pin;
use std::rc::Rc;

use leptos::prelude::*;
use leptos::task::spawn_local;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::components::ProblemCard;
use super::events::Events;
use crate::web::problem::Problem;
use crate::wire::ErrorKind;
use crate::wire::views::Query;

pub struct Live<T: Send + Sync + 'static> {
    pub data: Memo<T>,
    /// False from a change of address until the data that answers it arrives.
    pub is_current: Signal<bool>,
}

type Answer<T> = Result<T, Problem>;
type Pending<T> = Pin<Box<dyn Future<Output = Answer<T>> + Send>>;
type Fetch<T> = Rc<dyn Fn(&Query) -> Pending<T>>;

/// Shows the answer to `query`, fetching it again whenever that or the store changes.
pub fn live<T, Fetched>(
    query: Memo<Query>,
    fetch: impl Fn(String) -> Fetched + 'static,
    render: impl Fn(Live<T>) -> AnyView + Clone + Send + Sync + 'static,
) -> AnyView
where
    T: Clone + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync + 'static,
    Fetched: Future<Output = Answer<T>> + Send + 'static,
{
    let fetch = move |query: &Query| Box::pin(fetch(query.to_string())) as Pending<T>;
    let first = OnceResource::new_blocking(fetch(&query.read_untracked()));
    let latest = RwSignal::new(None::<Answer<T>>);
    let answered = RwSignal::new(query.get_untracked());
    follow(query, Rc::new(fetch), latest, answered);
    let is_current = Signal::derive(move || *answered.read() == *query.read());

    let loaded = move || {
        let render = render.clone();
        Suspend::new(async move {
            let first = first.await;
            let first_problem = first.as_ref().err().cloned();
            let problem = Memo::new(move |_| match &*latest.read() {
                Some(answer) => answer.as_ref().err().cloned(),
                None => first_problem.clone(),
            });
            let data = Memo::new(move |previous: Option<&T>| {
                let latest = latest.read();
                let data = latest.as_ref().unwrap_or(&first).as_ref().ok();
                data.or(previous).cloned().unwrap_or_default()
            });
            move || match problem.get() {
                Some(problem) => view! { <ProblemCard problem /> }.into_any(),
                None => untrack(|| render(Live { data, is_current })),
            }
        })
    };
    let loading = || view! { <p class="p-4 text-muted">"Loading…"</p> };
    view! { <Suspense fallback=loading>{loaded}</Suspense> }.into_any()
}

/// Fetches one answer at a time, so that a burst of changes costs two requests, in order.
fn follow<T: Send + Sync + 'static>(
    query: Memo<Query>,
    fetch: Fetch<T>,
    latest: RwSignal<Option<Answer<T>>>,
    answered: RwSignal<Query>,
) {
    let changed = Events::current().changed;
    let is_fetching = Rc::new(Cell::new(false));
    let is_wanted = Rc::new(Cell::new(false));
    Effect::new(move |has_run: Option<()>| {
        query.track();
        changed.track();
        if has_run.is_none() {
            return;
        }
        is_wanted.set(true);
        if is_fetching.replace(true) {
            return;
        }
        let (fetch, is_fetching, is_wanted) =
            (fetch.clone(), is_fetching.clone(), is_wanted.clone());
        spawn_local(async move {
            while is_wanted.take() && !latest.is_disposed() {
                let asked = query.get_untracked();
                let answer = fetch(&asked).await;
                // The server answers a page that has lost its access with the sign-in form.
                if answer.as_ref().is_err_and(|problem| problem.kind() == ErrorKind::SignedOut) {
                    return drop(window().location().reload());
                }
                // With the server away the last view stays up, and the header says that it is old.
                if !matches!(answer, Err(Problem::Unreachable)) {
                    latest.try_set(Some(answer));
                    answered.try_set(asked);
                }
            }
            is_fetching.set(false);
        });
    });
}

/// Draws each item once, over a memo that follows it through later versions of the list.
pub fn each<T>(
    items: Memo<Vec<T>>,
    key: fn(usize, &T) -> String,
    render: impl Fn(Memo<T>) -> AnyView + Send + Sync + 'static,
) -> AnyView
where
    T: Clone + Default + PartialEq + Send + Sync + 'static,
{
    let keys = move || -> Vec<String> {
        let items = items.read();
        items.iter().enumerate().map(|(place, item)| key(place, item)).collect()
    };
    let row = move |wanted: String| {
        render(Memo::new(move |previous: Option<&T>| {
            let items = items.read();
            let mut numbered = items.iter().enumerate();
            let found = numbered.find(|(place, item)| key(*place, item) == wanted);
            let item = found.map(|(_, item)| item).or(previous);
            item.cloned().unwrap_or_default()
        }))
    };
    keyed(Box::new(keys), std::sync::Arc::new(row))
}

/// A key for [`each`], for lists whose items do not move.
pub fn by_place<T>(place: usize, _: &T) -> String {
    place.to_string()
}

// Not generic, so that the bundle holds one copy of the list-diffing code.
fn keyed(
    keys: Box<dyn Fn() -> Vec<String> + Send>,
    row: std::sync::Arc<dyn Fn(String) -> AnyView + Send + Sync>,
) -> AnyView {
    view! { <For each=keys key=String::clone children=move |key| row(key) /> }.into_any()
}

/// Draws something while a condition holds, and only anew when the condition itself changes.
pub fn when(
    condition: impl Fn() -> bool + Send + Sync + 'static,
    render: impl Fn() -> AnyView + Send + 'static,
) -> AnyView {
    let holds = Memo::new(move |_| condition());
    let render: Box<dyn Fn() -> AnyView + Send> = Box::new(render);
    (move || holds.get().then(|| untrack(&render))).into_any()
}
