//! Connects a form to the server function that it posts to.

use leptos::prelude::*;
use leptos::server_fn::client::Client;
use leptos::server_fn::client::browser::BrowserClient;
use leptos::server_fn::codec::{FromRes, Json, PostUrl};
use leptos::server_fn::error::FromServerFnError;
use leptos::server_fn::request::ClientReq;
use leptos::server_fn::request::browser::BrowserRequest;
use leptos::server_fn::response::ClientRes;
use leptos::server_fn::{ContentType, ServerFn};
use leptos::task::spawn_local;
use serde::{Deserialize, Serialize};
use wasm_bindgen::JsCast;
use web_sys::{
    Element, Event, FormData, HtmlButtonElement, HtmlFormElement, SubmitEvent, UrlSearchParams,
};

use crate::address::{Address, History, Query, QueryChanges};
use crate::components::ForOperators;
use crate::components::notices::Notices;
use crate::live::{Events, PageError};

/// What an action did.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ActionOutcome {
    /// The notice to show.
    pub message: String,
    /// The fields to change in the address of the page that posted the form.
    pub changes: QueryChanges,
}

impl ActionOutcome {
    /// An outcome that leaves the address as it is.
    pub fn message(message: String) -> Self {
        Self { message, changes: Vec::new() }
    }
}

/// A server function, as the target of a form.
#[derive(Clone, Copy)]
pub struct FormAction {
    pub path: &'static str,
    is_sending: RwSignal<bool>,
    address: Address,
    notices: Notices,
    events: Events,
}

impl FormAction {
    /// `Function` is the type that `#[server]` declares for the function, such as `Cancel`.
    pub fn new<Function: ServerFn<Output = ActionOutcome, Error = PageError>>() -> Self {
        Self {
            path: Function::PATH,
            is_sending: RwSignal::new(false),
            address: Address::current(),
            notices: Notices::current(),
            events: Events::current(),
        }
    }

    /// Posts a form without leaving the page, shows the outcome, and makes the page fetch its data
    /// again. It does nothing while an earlier post is still in flight.
    pub fn submit(self, event: &SubmitEvent) {
        event.prevent_default();
        if self.is_sending.get_untracked() {
            return;
        }
        self.is_sending.set(true);
        let body = encode_submitted(event);
        let form = event.current_target().and_then(|form| form.dyn_into::<Element>().ok());
        let posted_from = self.address.path.get_untracked();
        spawn_local(async move {
            let outcome = post(self.path, body).await;
            self.is_sending.try_set(false);
            if let Some(form) = form.filter(|_| outcome.is_ok()) {
                fold_away(&form);
            }
            if let Ok(outcome) = &outcome
                && !outcome.changes.is_empty()
                && posted_from == self.address.path.get_untracked()
            {
                self.address.change(&outcome.changes, History::Replace);
            }
            self.notices.show(outcome.map(|outcome| outcome.message));
            self.events.changed.notify();
        });
    }
}

/// Closes the menu that holds a form and the question that the form holds, now that it has been answered.
fn fold_away(form: &Element) {
    for opened in
        [form.closest(".menu"), form.query_selector(".confirm")].into_iter().flatten().flatten()
    {
        let _ = opened.remove_attribute("open");
    }
}

/// Sends the very body that the browser would send without JavaScript. The server is then the only
/// one to read a form into typed arguments, and the bundle needs no code for that.
async fn post(path: &str, body: String) -> Result<ActionOutcome, PageError> {
    let request = <BrowserRequest as ClientReq<PageError>>::try_new_post(
        path,
        PostUrl::CONTENT_TYPE,
        Json::CONTENT_TYPE,
        body,
    )?;
    let response = <BrowserClient as Client<PageError>>::send(request).await?;
    if ClientRes::<PageError>::status(&response) >= 400 {
        return Err(PageError::de(ClientRes::<PageError>::try_into_bytes(response).await?));
    }
    <ActionOutcome as FromRes<Json, _, PageError>>::from_res(response).await
}

/// The fields of the form that is handling an event.
pub fn form_fields(event: &Event) -> Query {
    Query::parse(&encode_form(event))
}

/// The fields of a submitted form, with that of the button that was pressed.
pub fn submitted_fields(event: &SubmitEvent) -> Query {
    Query::parse(&encode_submitted(event))
}

fn encode_form(event: &Event) -> String {
    let encoded = event.current_target().and_then(|form| {
        let data = FormData::new_with_form(form.dyn_ref::<HtmlFormElement>()?).ok()?;
        let fields = UrlSearchParams::new_with_str_sequence_sequence(&data).ok()?;
        Some(String::from(fields.to_string()))
    });
    encoded.unwrap_or_default()
}

fn encode_submitted(event: &SubmitEvent) -> String {
    let mut encoded = form_urlencoded::Serializer::for_suffix(encode_form(event), 0);
    let button = event.submitter().and_then(|button| button.dyn_into::<HtmlButtonElement>().ok());
    if let Some(button) = button.filter(|button| !button.name().is_empty()) {
        encoded.append_pair(&button.name(), &button.value());
    }
    encoded.finish()
}

/// A form that posts to an action. A viewer gets nothing in its place.
#[component]
pub fn PostForm(action: FormAction, class: &'static str, children: Children) -> AnyView {
    view! {
        <ForOperators>
            <form
                method="post"
                action=action.path
                class=class
                aria-busy=move || action.is_sending.get().then_some("true")
                on:submit=move |event| action.submit(&event)
            >
                {children()}
            </form>
        </ForOperators>
    }
    .into_any()
}

/// A form that is folded away under a button. Menus share a name, so opening one closes the others.
#[component]
pub fn PostMenu(
    action: FormAction,
    #[prop(into)] label: Signal<String>,
    #[prop(default = "button")] class: &'static str,
    children: Children,
) -> AnyView {
    view! {
        <ForOperators>
            <details class="menu" name="menu">
                <summary class=class>{label}</summary>
                <PostForm action class="card" children />
            </details>
        </ForOperators>
    }
    .into_any()
}

/// A form that is only a button. Its children are the hidden fields that it posts.
#[component]
pub fn ActionButton(
    action: FormAction,
    #[prop(into)] label: Signal<String>,
    #[prop(default = "button")] class: &'static str,
    children: Children,
) -> AnyView {
    view! {
        <PostForm action class="contents">
            {children()}
            <button class=class>{label}</button>
        </PostForm>
    }
    .into_any()
}
