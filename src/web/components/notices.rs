//! Tells the user what their last action did.

use std::time::Duration;

use leptos::prelude::*;
use leptos::server_fn::error::ServerFnUrlError;

use crate::web::address::Address;
use crate::web::problem::Problem;

const SHOWN_FOR: Duration = Duration::from_secs(8);

#[derive(Clone, Copy)]
pub struct Notices(RwSignal<Option<Result<String, Problem>>>);

impl Notices {
    pub fn provide() -> Self {
        // A form posted without JavaScript comes back with its error in the address.
        let encoded = untrack(|| Address::current().field("__err"));
        let refusal =
            (!encoded.is_empty()).then(|| ServerFnUrlError::<Problem>::decode_err(&encoded));
        let notices = Self(RwSignal::new(refusal.map(Err)));
        provide_context(notices);
        notices
    }

    pub fn current() -> Self {
        expect_context()
    }

    /// Good news lapses; a refusal stays until it is dismissed or replaced.
    pub fn show(self, notice: Result<String, Problem>) {
        self.0.set(Some(notice.clone()));
        if notice.is_ok() {
            let lapse =
                move || self.0.update(|shown| drop(shown.take_if(|shown| *shown == notice)));
            set_timeout(lapse, SHOWN_FOR);
        }
    }

    pub fn view(self) -> AnyView {
        let address = Address::current();
        let notice = move |notice: Result<String, Problem>| {
            let class = if notice.is_ok() { "toast" } else { "toast refusal" };
            view! {
                <p class=class>
                    <span>{notice.unwrap_or_else(|problem| problem.to_string())}</span>
                    <a
                        class="link"
                        href=move || address.href(&[("__err", "")])
                        on:click=move |event| {
                            event.prevent_default();
                            self.0.set(None);
                        }
                    >
                        "Dismiss"
                    </a>
                </p>
            }
        };
        view! { <div role="status" class="toasts">{move || self.0.get().map(notice)}</div> }
            .into_any()
    }
}
