//! Real forms, which the bundle upgrades to work without leaving the page.

use std::pin::Pin;

use leptos::html::Input;
use leptos::prelude::*;
use leptos::server_fn::ServerFn;
use leptos::task::spawn_local;
use serde::de::DeserializeOwned;
use wasm_bindgen::JsCast;
use web_sys::{Event, FormData, HtmlButtonElement, HtmlFormElement, SubmitEvent, UrlSearchParams};

use super::Notices;
use crate::web::address::{Address, History};
use crate::web::caller::for_operators;
use crate::web::events::Events;
use crate::web::live::each;
use crate::web::problem::Problem;
use crate::wire::views::{Outcome, Query};

type Sent = Pin<Box<dyn Future<Output = Result<Outcome, Problem>>>>;

/// A server function, as the target of a form.
#[derive(Clone, Copy)]
pub struct Post {
    pub path: &'static str,
    send: fn(Query) -> Sent,
    is_sending: RwSignal<bool>,
    address: Address,
    notices: Notices,
    events: Events,
}

pub fn post_to<Function>() -> Post
where
    Function:
        ServerFn<Output = Outcome, Error = Problem> + From<Query> + DeserializeOwned + 'static,
{
    Post {
        path: Function::PATH,
        send: |form| Box::pin(Function::from(form).run_on_client()),
        is_sending: RwSignal::new(false),
        address: Address::current(),
        notices: Notices::current(),
        events: Events::current(),
    }
}

impl Post {
    pub fn submit(self, event: &SubmitEvent) {
        event.prevent_default();
        if self.is_sending.get_untracked() {
            return;
        }
        self.is_sending.set(true);
        let sent = (self.send)(submitted(event));
        let asked_from = self.address.path.get_untracked();
        spawn_local(async move {
            let outcome = sent.await;
            self.is_sending.try_set(false);
            if let Ok(outcome) = &outcome
                && !outcome.changes.is_empty()
                && asked_from == self.address.path.get_untracked()
            {
                self.address.change(&outcome.changes, History::Replace);
            }
            self.notices.show(outcome.map(|outcome| outcome.message));
            self.events.changed.notify();
        });
    }
}

/// The fields of the form that is handling an event.
pub fn fields(event: &Event) -> Query {
    let text = event.current_target().and_then(|form| {
        let data = FormData::new_with_form(form.dyn_ref::<HtmlFormElement>()?).ok()?;
        let fields = UrlSearchParams::new_with_str_sequence_sequence(&data).ok()?;
        Some(String::from(fields.to_string()))
    });
    Query::parse(&text.unwrap_or_default())
}

/// The fields of a submitted form, with that of the button that was pressed.
pub fn submitted(event: &SubmitEvent) -> Query {
    let button = event.submitter().and_then(|each| each.dyn_into::<HtmlButtonElement>().ok());
    let named = button.filter(|button| !button.name().is_empty());
    let pressed = named.map(|button| (button.name(), button.value()));
    fields(event).with(pressed.as_slice())
}

/// A viewer gets nothing in its place.
pub fn post_form(post: Post, class: &'static str, content: AnyView) -> AnyView {
    for_operators(|| {
        view! {
            <form method="post" action=post.path class=class aria-busy=move || post.is_sending.get().then_some("true") on:submit=move |event| post.submit(&event)>
                {content}
            </form>
        }
        .into_any()
    })
}

/// A form that is folded away under a button.
pub fn post_menu(post: Post, label: &'static str, content: AnyView) -> AnyView {
    for_operators(|| {
        view! {
            <details class="menu">
                <summary class="button">{label}</summary>
                {post_form(post, "card", content)}
            </details>
        }
        .into_any()
    })
}

/// A form that is only a button, and the hidden fields that it posts.
pub fn action_button(post: Post, label: &'static str, fields: AnyView) -> AnyView {
    let content = view! { {fields} <button class="button">{label}</button> };
    post_form(post, "contents", content.into_any())
}

pub fn hidden(name: impl Into<String>, value: impl Into<Signal<String>>) -> AnyView {
    let (name, value): (String, Signal<String>) = (name.into(), value.into());
    view! { <input type="hidden" name=name value=value /> }.into_any()
}

/// Hidden fields that carry the parts of the address for which a form has no control.
pub fn rest_of_address(has_control: fn(&str) -> bool) -> AnyView {
    let query = Address::current().query;
    let rest = Memo::new(move |_| -> Vec<(String, String)> {
        let query = query.read().settled();
        let rest = query.fields().filter(|(name, _)| !has_control(name));
        rest.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    });
    each(rest, |_, (name, _)| name.clone(), |pair| hidden(pair.get_untracked().0, field!(pair.1)))
}

/// A text box that follows `value` without moving the caret of someone who is typing it.
pub fn text_box(name: String, value: Signal<String>, placeholder: Signal<String>) -> AnyView {
    let input = NodeRef::<Input>::new();
    Effect::new(move |has_run: Option<()>| {
        let value = value.get();
        // On the first run, the box may hold what was typed before the bundle loaded.
        if let Some(input) = input.get_untracked()
            && has_run.is_some()
            && input.value() != value
        {
            input.set_value(&value);
        }
    });
    view! {
        <input
            node_ref=input
            class="input"
            name=name
            value=value.get_untracked()
            placeholder=placeholder
            autocomplete="off"
            spellcheck="false"
        />
    }
    .into_any()
}

pub fn text_field(label: &str, name: &str, value: Memo<String>, placeholder: &str) -> AnyView {
    let input = text_box(name.to_owned(), value.into(), placeholder.to_owned().into());
    view! { <label class="field"><span>{label.to_owned()}</span> {input}</label> }.into_any()
}

/// Narrows the page's list to what matches the field `q`, as it is typed.
#[component]
pub fn SearchForm(label: &'static str) -> impl IntoView {
    let address = Address::current();
    let value = Memo::new(move |_| address.field("q"));
    let search = move |event: &Event| {
        event.prevent_default();
        address.go(&fields(event), History::Replace);
    };
    view! {
        <form class="w-48" on:input=move |event| search(&event) on:submit=move |event| search(&event)>
            {rest_of_address(|name| ["q", "page"].contains(&name))}
            <label>
                <span class="sr-only">{label}</span>
                {text_box("q".to_owned(), value.into(), label.to_owned().into())}
            </label>
        </form>
    }
    .into_any()
}
