//! The inputs that forms are made of.

use leptos::html::Input;
use leptos::prelude::*;

use crate::address::Address;
use crate::live::{Each, field};

#[component]
pub fn Hidden(#[prop(into)] name: String, #[prop(into)] value: Signal<String>) -> AnyView {
    view! { <input type="hidden" name=name value=value /> }.into_any()
}

/// One field of the address.
#[derive(Clone, Default, PartialEq)]
struct AddressField {
    name: String,
    value: String,
}

/// Hidden fields that repeat the address, so that submitting a form keeps the rest of the view.
#[component]
pub fn RestOfAddress(
    /// Accepts the names to leave out, such as those for which the form has an input of its own.
    except: fn(&str) -> bool,
) -> AnyView {
    let query = Address::current().query;
    let rest = Memo::new(move |_| -> Vec<AddressField> {
        let query = query.read().without_report().without(except);
        let owned = |(name, value): (&str, &str)| AddressField {
            name: name.to_owned(),
            value: value.to_owned(),
        };
        query.fields().map(owned).collect()
    });
    view! {
        <Each items=rest key=|_, kept| kept.name.clone() let:kept>
            <Hidden name=kept.get_untracked().name value=field!(kept.value) />
        </Each>
    }
    .into_any()
}

/// A text box that follows `value` without moving the caret of someone who is typing in it.
#[component]
pub fn TextBox(
    #[prop(into)] name: String,
    value: Memo<String>,
    #[prop(into)] placeholder: Signal<String>,
) -> AnyView {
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

/// A text box beside its label.
#[component]
pub fn TextField(
    label: &'static str,
    name: &'static str,
    value: Memo<String>,
    #[prop(optional)] placeholder: &'static str,
) -> AnyView {
    view! { <label class="field"><span>{label}</span> <TextBox name value placeholder /></label> }
        .into_any()
}

/// A checkbox that follows `is_ticked`.
#[component]
pub fn CheckboxInput(label: &'static str, name: &'static str, is_ticked: Memo<bool>) -> AnyView {
    view! {
        <label class="check">
            <input type="checkbox" name=name checked=is_ticked.get_untracked() prop:checked=is_ticked />
            {label}
        </label>
    }
    .into_any()
}
