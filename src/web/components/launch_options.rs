//! The launch form's controls. Each is named for a field of the address, and follows it.

use leptos::prelude::*;

use super::forms::text_box;
use super::text_field;
use crate::web::address::Address;
use crate::web::live::{each, when};
use crate::wire::Parameter;

const PARAM_PREFIX: &str = "param.";
const COMMON_SWITCHES: [(&str, &str); 2] = [
    ("downstream", "Also rebuild what depends on it"),
    ("upstream", "Also build the inputs it lacks"),
];
const RARE_SWITCHES: [(&str, &str); 3] = [
    ("newest_first", "Newest first"),
    ("ignore_upstream", "Build even where inputs are not ready"),
    ("keep_downstream", "Keep what depends on it fresh"),
];
const FULL_REFRESH: (&str, &str) = ("full_refresh", "Full refresh of incremental dbt models");
/// Each field's name, label and placeholder.
const RARE_FIELDS: [(&str, &str, &str); 8] = [
    ("name", "Name", "optional"),
    ("trial", "Trial runs, then pause", "no trial"),
    ("concurrency", "Runs at once", "4"),
    ("batch", "Partitions per run", "as configured"),
    ("rate", "Runs a minute", "no limit"),
    ("budget", "Budget", "no limit"),
    ("max_failures", "Pause after failures in a row", "25"),
    ("priority", "Priority", "0"),
];

pub fn has_control(name: &str) -> bool {
    let mut switches = COMMON_SWITCHES.iter().chain(&RARE_SWITCHES).chain([&FULL_REFRESH]);
    switches.any(|switch| switch.0 == name) || RARE_FIELDS.iter().any(|field| field.0 == name)
}

pub fn is_param(name: &str) -> bool {
    name.starts_with(PARAM_PREFIX)
}

pub fn common_options() -> AnyView {
    COMMON_SWITCHES.map(switch).into_any()
}

pub fn rare_options(can_refresh_fully: Memo<bool>) -> AnyView {
    let address = Address::current();
    let offers_refresh =
        move || can_refresh_fully.get() || address.query.read().has(FULL_REFRESH.0);
    let field = move |(name, label, placeholder): (&'static str, &str, &str)| {
        text_field(label, name, Memo::new(move |_| address.field(name)), placeholder)
    };
    view! {
        <details>
            <summary class="link">"Trial, concurrency, budget and more"</summary>
            <div class="flex flex-col gap-2 pt-2">
                {RARE_FIELDS.map(field)} {RARE_SWITCHES.map(switch)} {when(offers_refresh, || switch(FULL_REFRESH))}
            </div>
        </details>
    }
    .into_any()
}

pub fn param_fields(params: Memo<Vec<Parameter>>) -> AnyView {
    each(params, |_, param| format!("{} {}", param.name, param.choices.join(" ")), param_field)
}

fn param_field(param: Memo<Parameter>) -> AnyView {
    let (address, Parameter { name: label, choices, .. }) =
        (Address::current(), param.get_untracked());
    let name = format!("{PARAM_PREFIX}{label}");
    let field = name.clone();
    let value = Memo::new(move |_| address.field(&field));
    let option = |choice: String| {
        let text = choice.clone();
        let is_chosen = Memo::new(move |_| *value.read() == text);
        view! { <option value=choice.clone() selected=is_chosen.get_untracked() prop:selected=is_chosen>{choice.clone()}</option> }
    };
    let input = match choices.is_empty() {
        true => text_box(name, value.into(), field!(param.default).into()),
        false => view! {
            <select class="input" name=name>
                <option value="">{move || format!("{} (default)", param.read().default)}</option>
                {choices.into_iter().map(option).collect_view()}
            </select>
        }
        .into_any(),
    };
    let help = move || {
        let Parameter { description, rule, choices, .. } = param.get();
        description
            .into_iter()
            .chain(rule.filter(|_| choices.is_empty()))
            .collect::<Vec<_>>()
            .join(" · ")
    };
    view! {
        <label class="field">
            <span><span class="code">{label}</span> " " <small class="block text-muted">{help}</small></span>
            {input}
        </label>
    }
    .into_any()
}

fn switch((name, label): (&'static str, &'static str)) -> AnyView {
    let address = Address::current();
    let is_on = Memo::new(move |_| address.query.read().has(name));
    view! {
        <label class="check">
            <input type="checkbox" name=name checked=is_on.get_untracked() prop:checked=is_on />
            {label}
        </label>
    }
    .into_any()
}
