//! The tab's one event stream. Its events say only "fetch again".

use std::time::Duration;

use leptos::prelude::*;
use wasm_bindgen::JsCast;
use wasm_bindgen::closure::Closure;
use web_sys::EventSource;

use crate::wire::paths;

const RECONNECT_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
pub enum Connection {
    /// Before the bundle has loaded, or without it.
    Static,
    Live,
    Lost,
}

#[derive(Clone, Copy)]
pub struct Events {
    pub changed: Trigger,
    pub connection: RwSignal<Connection>,
}

impl Events {
    pub fn provide() {
        let events =
            Self { changed: Trigger::new(), connection: RwSignal::new(Connection::Static) };
        provide_context(events);
        Effect::new(move || events.listen());
    }

    pub fn current() -> Self {
        expect_context()
    }

    /// Fetches again on a timer whenever `is_due`, for as long as the calling view is shown.
    pub fn poll(self, every: Duration, is_due: impl Fn() -> bool + Copy + 'static) {
        Effect::new(move || {
            let tick = move || {
                if untrack(is_due) {
                    self.changed.notify();
                }
            };
            if let Ok(timer) = set_interval_with_handle(tick, every) {
                on_cleanup(move || timer.clear());
            }
        });
    }

    fn listen(self) {
        let on_message = Closure::<dyn Fn()>::new(move || {
            self.connection.set(Connection::Live);
            self.changed.notify();
        });
        let stream = StoredValue::new_local(None::<EventSource>);
        let is_open = |stream: &EventSource| stream.ready_state() != EventSource::CLOSED;
        let on_error = Closure::<dyn Fn()>::new(move || {
            self.connection.set(Connection::Lost);
            // It was refused rather than cut off, and only a fetch can learn why.
            if !stream.read_value().as_ref().is_some_and(is_open) {
                self.changed.notify();
            }
        });

        // A browser allows six connections to a host across all tabs, so a hidden tab gives up its
        // own. It also never reopens a stream that a proxy answered with an error.
        let reconcile = Closure::<dyn Fn()>::new(move || {
            let mut stream = stream.write_value();
            if document().hidden() {
                stream.take().inspect(EventSource::close);
            } else if !stream.as_ref().is_some_and(is_open) {
                *stream = EventSource::new(paths::EVENTS).ok().inspect(|opened| {
                    opened.set_onmessage(Some(on_message.as_ref().unchecked_ref()));
                    opened.set_onerror(Some(on_error.as_ref().unchecked_ref()));
                });
            }
        });
        let reconcile: web_sys::js_sys::Function = reconcile.into_js_value().unchecked_into();
        document().set_onvisibilitychange(Some(&reconcile));
        let run = move || drop(reconcile.call0(&document()));
        run();
        set_interval(run, RECONNECT_EVERY);
    }
}
