//! Loads a page's data: once for the first render, and again whenever the address or the store
//! changes.

use std::cell::Cell;
use std::pin::Pin;
use std::rc::Rc;

use infill_wire::ErrorKind;
use leptos::prelude::*;
use leptos::task::spawn_local;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Events, PageError};
use crate::address::{Address, Query};
use crate::components::ErrorCard;

/// What [`LiveData`] hands to its children.
pub struct Loaded<T: Send + Sync + 'static> {
    pub data: Memo<T>,
    /// False from a change of address until the data for the new address has arrived.
    pub is_current: Signal<bool>,
}

type Answer<T> = Result<T, PageError>;
type PendingAnswer<T> = Pin<Box<dyn Future<Output = Answer<T>> + Send>>;
type Load<T> = Rc<dyn Fn(&Query) -> PendingAnswer<T>>;

/// Draws its children over the data that `load` gives, or an error card while `load` is refused.
#[component]
pub fn LiveData<T, Loader, Loading, Render, Content>(
    /// What `load` is called with. The default is the query of the page's address.
    #[prop(default = Address::current().query)]
    query: Memo<Query>,
    load: Loader,
    children: Render,
) -> AnyView
where
    T: Clone + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync + 'static,
    Loader: Fn(&Query) -> Loading + 'static,
    Loading: Future<Output = Answer<T>> + Send + 'static,
    Render: Fn(Loaded<T>) -> Content + Clone + Send + Sync + 'static,
    Content: IntoView + 'static,
{
    let load = move |query: &Query| Box::pin(load(query)) as PendingAnswer<T>;
    // The server loads the first answer and writes it into the page, where the browser finds it.
    let first = OnceResource::new_blocking(load(&query.read_untracked()));
    let latest = RwSignal::new(None::<Answer<T>>);
    let answered_query = RwSignal::new(query.get_untracked());
    reload_on_change(query, Rc::new(load), latest, answered_query);
    let is_current = Signal::derive(move || *answered_query.read() == *query.read());

    let content = move || {
        let children = children.clone();
        Suspend::new(async move {
            let first = first.await;
            let first_error = first.as_ref().err().cloned();
            let error = Memo::new(move |_| match &*latest.read() {
                Some(answer) => answer.as_ref().err().cloned(),
                None => first_error.clone(),
            });
            let data = Memo::new(move |previous: Option<&T>| {
                let latest = latest.read();
                let data = latest.as_ref().unwrap_or(&first).as_ref().ok();
                data.or(previous).cloned().unwrap_or_default()
            });
            move || match error.get() {
                Some(error) => view! { <ErrorCard error /> }.into_any(),
                None => untrack(|| children(Loaded { data, is_current }).into_any()),
            }
        })
    };
    let loading = || view! { <p class="loading">"Loading…"</p> };
    view! { <Suspense fallback=loading>{content}</Suspense> }.into_any()
}

/// Keeps `latest` up to date in the browser. Only one request is in flight at a time, so that
/// answers arrive in order and a burst of changes costs two requests.
fn reload_on_change<T: Send + Sync + 'static>(
    query: Memo<Query>,
    load: Load<T>,
    latest: RwSignal<Option<Answer<T>>>,
    answered_query: RwSignal<Query>,
) {
    let changed = Events::current().changed;
    let is_loading = Rc::new(Cell::new(false));
    let is_outdated = Rc::new(Cell::new(false));
    Effect::new(move |has_run: Option<()>| {
        query.track();
        changed.track();
        if has_run.is_none() {
            return;
        }
        is_outdated.set(true);
        if is_loading.replace(true) {
            return;
        }
        let (load, is_loading, is_outdated) =
            (load.clone(), is_loading.clone(), is_outdated.clone());
        spawn_local(async move {
            while is_outdated.take() && !latest.is_disposed() {
                let asked = query.get_untracked();
                let answer = load(&asked).await;
                // Reloading a page that has lost its access makes the server show the sign-in form.
                if answer.as_ref().is_err_and(|error| error.kind() == ErrorKind::SignedOut) {
                    return drop(window().location().reload());
                }
                // While the server is away the last data stays up, and the header says so.
                if !matches!(answer, Err(PageError::Unreachable)) {
                    latest.try_set(Some(answer));
                    answered_query.try_set(asked);
                }
            }
            is_loading.set(false);
        });
    });
}
