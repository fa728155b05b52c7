//! The box in the header that leads to any asset, backfill or action. Without JavaScript it is a form
//! that filters the overview.

use leptos::html::Input;
use leptos::prelude::*;
use leptos::task::spawn_local;
use web_sys::KeyboardEvent;

use super::{Destination, find_destinations};
use crate::address::Address;
use crate::live::Each;

#[component]
pub fn JumpBox() -> AnyView {
    let (address, input) = (Address::current(), NodeRef::<Input>::new());
    let (found, chosen) = (RwSignal::new(Vec::<Destination>::new()), RwSignal::new(0_usize));
    let typed = move || input.get_untracked().map(|input| input.value()).unwrap_or_default();
    // The list is what the server last said, and Enter must not follow one that is for older text.
    let (answered_text, follows_answer) =
        (StoredValue::new(None::<String>), StoredValue::new(false));
    let is_open = RwSignal::new(false);
    let leave = move || {
        if let Some(input) = input.get_untracked() {
            input.set_value("");
            let _ = input.blur();
        }
    };
    let follow = move |index: usize| {
        if let Some(destination) = found.get_untracked().into_iter().nth(index) {
            leave();
            address.go_to(destination.href);
        }
    };
    let search = move || {
        let text = typed();
        is_open.set(true);
        follows_answer.set_value(false);
        spawn_local(async move {
            if let Ok(destinations) = find_destinations(text.clone()).await
                && text == typed()
            {
                found.set(destinations);
                chosen.set(0);
                answered_text.set_value(Some(text));
                if follows_answer.get_value() {
                    follow(0);
                }
            }
        });
    };
    let press_key = move |event: KeyboardEvent| {
        let count = found.read_untracked().len().max(1);
        // Autofill sends key events that have no key, but every one has a code.
        match event.key_code() {
            DOWN_KEY_CODE => chosen.update(|chosen| *chosen = (*chosen + 1) % count),
            UP_KEY_CODE => chosen.update(|chosen| *chosen = (*chosen + count - 1) % count),
            ENTER_KEY_CODE if answered_text.get_value() == Some(typed()) => {
                follow(chosen.get_untracked())
            }
            ENTER_KEY_CODE => follows_answer.set_value(true),
            crate::app::ESCAPE_KEY_CODE => leave(),
            _ => return,
        }
        event.prevent_default();
    };
    let options = Memo::new(move |_| found.get().into_iter().enumerate().collect::<Vec<_>>());
    view! {
        <form action="/" role="search" class="search jump">
            <i class="icon icon-search"></i>
            <input
                node_ref=input
                class="input"
                name="q"
                role="combobox"
                autocomplete="off"
                spellcheck="false"
                placeholder="Go to an asset, backfill or action"
                aria-label="Go to"
                aria-keyshortcuts="/ Control+K Meta+K"
                aria-controls="destinations"
                aria-expanded=move || is_open.get().to_string()
                aria-activedescendant=move || is_open.get().then(|| format!("destination-{}", chosen.get()))
                on:focus=move |_| search()
                on:input=move |_| search()
                on:blur=move |_| is_open.set(false)
                on:keydown=press_key
            />
            <kbd>"Ctrl K"</kbd>
            // The box would lose the focus at a press on the list, and close it before the click.
            <ul id="destinations" role="listbox" aria-label="Places to go" hidden=move || !is_open.get() on:mousedown=|event| event.prevent_default()>
                <Each items=options let:option>
                    <li
                        role="option"
                        id=format!("destination-{}", option.read_untracked().0)
                        aria-selected=move || (option.read().0 == chosen.get()).to_string()
                        on:click=move |_| follow(option.get_untracked().0)
                    >
                        <i class=move || format!("icon icon-{}", option.read().1.icon)></i>
                        <span>{Memo::new(move |_| option.read().1.label.clone())}</span>
                        <small>{Memo::new(move |_| option.read().1.note.clone())}</small>
                    </li>
                </Each>
            </ul>
        </form>
    }
    .into_any()
}

const ENTER_KEY_CODE: u32 = 13;
const UP_KEY_CODE: u32 = 38;
const DOWN_KEY_CODE: u32 = 40;
