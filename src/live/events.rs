//! The one stream of server-sent events that a browser tab listens to. An event carries no data for
//! the page. It only means that something has changed, and that the page should fetch its data again.

use std::time::Duration;

use leptos::prelude::*;
use wasm_bindgen::JsCast;
use wasm_bindgen::closure::Closure;
use web_sys::EventSource;

use crate::address::paths;

const RECONNECT_EVERY: Duration = Duration::from_secs(1);

/// The state of the event stream, which the header shows.
#[derive(Clone, Copy, PartialEq)]
pub enum Connection {
    /// No stream has been opened, because the bundle has not loaded yet or JavaScript is off.
    Static,
    Live,
    Lost,
}

/// The event stream, as signals.
#[derive(Clone, Copy)]
pub struct Events {
    /// Notified whenever the data on show may be out of date.
    pub changed: Trigger,
    pub connection: RwSignal<Connection>,
}

impl Events {
    /// Makes the stream available to [`Events::current`], and opens it in the browser.
    pub fn provide() {
        let events =
            Self { changed: Trigger::new(), connection: RwSignal::new(Connection::Static) };
        provide_context(events);
        Effect::new(move || events.listen());
    }

    pub fn current() -> Self {
        expect_context()
    }

    /// Makes the page fetch its data on a timer as well, at each tick at which `is_due` holds. The
    /// timer stops when the calling component is removed.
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
            // A closed stream was refused rather than cut off, and only a fetch can learn why.
            if !stream.read_value().as_ref().is_some_and(is_open) {
                self.changed.notify();
            }
        });

        // A browser allows six connections to a host across all tabs, so a hidden tab closes its
        // stream. A browser also never reopens a stream that a proxy answered with an error, so this
        // runs on a timer too.
        let open_or_close = Closure::<dyn Fn()>::new(move || {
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
        let open_or_close: web_sys::js_sys::Function =
            open_or_close.into_js_value().unchecked_into();
        document().set_onvisibilitychange(Some(&open_or_close));
        let run = move || drop(open_or_close.call0(&document()));
        run();
        set_interval(run, RECONNECT_EVERY);
    }
}
