//! Tells the user what their last action did.

use std::time::Duration;

use leptos::prelude::*;
use leptos::server_fn::error::ServerFnUrlError;

use crate::address::Address;
use crate::live::{Connection, Events, PageError};

const SUCCESS_SHOWN_FOR: Duration = Duration::from_secs(8);
/// The field of the address in which Leptos returns the error of a form posted without JavaScript.
const ERROR_FIELD: &str = "__err";

/// The message of an action that worked, or the error of one that did not.
type Notice = Result<String, PageError>;

/// The notice on show, if there is one.
#[derive(Clone, Copy)]
pub struct Notices(RwSignal<Option<Notice>>);

impl Notices {
    /// Makes the notices available to [`Notices::current`], starting with any error in the address.
    pub fn provide() {
        let encoded = untrack(|| Address::current().field(ERROR_FIELD));
        let error =
            (!encoded.is_empty()).then(|| ServerFnUrlError::<PageError>::decode_err(&encoded));
        let shown = RwSignal::new(error.map(Err));
        provide_context(Self(shown));
        let connection = Events::current().connection;
        Effect::new(move || {
            if connection.get() == Connection::Live
                && *shown.read_untracked() == Some(Err(PageError::Unreachable))
            {
                shown.set(None);
            }
        });
    }

    pub fn current() -> Self {
        expect_context()
    }

    /// A success goes away by itself. An error stays until it is dismissed or replaced, or until a
    /// server that could not be reached is back.
    pub fn show(self, notice: Notice) {
        self.0.set(Some(notice.clone()));
        if notice.is_ok() {
            let hide = move || self.0.update(|shown| drop(shown.take_if(|shown| *shown == notice)));
            set_timeout(hide, SUCCESS_SHOWN_FOR);
        }
    }
}

/// The place on the page where notices appear.
#[component]
pub fn NoticeArea() -> AnyView {
    let (address, Notices(shown)) = (Address::current(), Notices::current());
    let toast = move |notice: Notice| {
        let class = if notice.is_ok() { "toast" } else { "toast refusal" };
        view! {
            <p class=class>
                <span>{notice.unwrap_or_else(|error| error.to_string())}</span>
                <a
                    class="link"
                    href=move || address.href(&[(ERROR_FIELD, "")])
                    on:click=move |event| {
                        event.prevent_default();
                        shown.set(None);
                    }
                >
                    "Dismiss"
                </a>
            </p>
        }
    };
    view! { <div role="status" class="toasts">{move || shown.get().map(toast)}</div> }.into_any()
}
