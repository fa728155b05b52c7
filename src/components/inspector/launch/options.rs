//! The launch form's options and parameters. Each input is named for a field of the address, and
//! follows that field.

use infill_wire::Parameter;
use leptos::prelude::*;

use super::form::PARAM_PREFIX;
use crate::address::Address;
use crate::components::forms::{CheckboxInput, TextBox, TextField};
use crate::components::selection::REBUILD_ALL;
use crate::live::{Each, When, field};

/// An option that is on or off.
#[derive(Clone, Copy)]
struct Switch {
    name: &'static str,
    label: &'static str,
}

/// An option that is typed.
struct TextOption {
    name: &'static str,
    label: &'static str,
    /// Says what applies if the box is left empty.
    placeholder: &'static str,
}

const COMMON_SWITCHES: [Switch; 2] = [
    Switch { name: "downstream", label: "Also rebuild what depends on them" },
    Switch { name: "upstream", label: "Also build the inputs that they lack" },
];
const RARE_SWITCHES: [Switch; 4] = [
    Switch { name: "newest_first", label: "Newest first" },
    Switch { name: "ignore_upstream", label: "Build even where inputs are not ready" },
    Switch { name: "keep_downstream", label: "Keep what depends on them fresh" },
    Switch { name: "reopen", label: "Include final partitions" },
];
const REBUILD: Switch = Switch { name: "rebuild", label: "Rebuild the materialized ones too" };
pub const STAGE_FIELD: &str = "stage";
const STAGE: Switch =
    Switch { name: STAGE_FIELD, label: "Stage it, to review before it goes live" };
const FULL_REFRESH: Switch =
    Switch { name: "full_refresh", label: "Full refresh of incremental dbt models" };
const TEXT_OPTIONS: [TextOption; 9] = [
    TextOption { name: "name", label: "Name", placeholder: "optional" },
    TextOption { name: "trial", label: "Trial runs, then pause", placeholder: "no trial" },
    TextOption { name: "concurrency", label: "Runs at once", placeholder: "4" },
    TextOption { name: "batch", label: "Partitions per run", placeholder: "as configured" },
    TextOption { name: "rate", label: "Runs a minute", placeholder: "no limit" },
    TextOption { name: "budget", label: "Budget", placeholder: "no limit" },
    TextOption { name: "max_failures", label: "Pause after failures in a row", placeholder: "25" },
    TextOption { name: "hours", label: "Hours, such as 22:00-06:00", placeholder: "any time" },
    TextOption { name: "priority", label: "Priority", placeholder: "0" },
];

/// Whether a component of this file has the input for the field of this name.
pub fn is_option_or_param(name: &str) -> bool {
    let mut switches =
        COMMON_SWITCHES.iter().chain(&RARE_SWITCHES).chain([&REBUILD, &STAGE, &FULL_REFRESH]);
    switches.any(|switch| switch.name == name)
        || TEXT_OPTIONS.iter().any(|option| option.name == name)
        || name.starts_with(PARAM_PREFIX)
}

/// The options that are always on show.
#[component]
pub fn CommonOptions(offers_rebuild: Memo<bool>, cannot_stage: Memo<String>) -> AnyView {
    let query = Address::current().query;
    let rebuilds = Memo::new(move |_| {
        query.read().has(REBUILD.name) || query.read().get("only") == REBUILD_ALL
    });
    view! {
        <div class="flex flex-col gap-2">
            <When holds=move || offers_rebuild.get() || rebuilds.get()>
                <CheckboxInput label=REBUILD.label name=REBUILD.name is_ticked=rebuilds />
            </When>
            {COMMON_SWITCHES.map(|switch| view! { <SwitchInput switch /> })}
            <When holds=move || cannot_stage.read().is_empty()><SwitchInput switch=STAGE /></When>
            <When holds=move || !cannot_stage.read().is_empty()>
                <details class="fold"><summary>"To review it before it goes live…"</summary><p class="text-muted">{cannot_stage}</p></details>
            </When>
        </div>
    }
    .into_any()
}

/// The options that are folded away.
#[component]
pub fn RareOptions(can_refresh_fully: Memo<bool>) -> AnyView {
    let address = Address::current();
    // If it is on, it stays on show even where it does not apply, so that it can be turned off.
    let offers_full_refresh =
        move || can_refresh_fully.get() || address.query.read().has(FULL_REFRESH.name);
    let text_field = move |TextOption { name, label, placeholder }| {
        view! { <TextField label name value=Memo::new(move |_| address.field(name)) placeholder /> }
    };
    view! {
        <details class="fold">
            <summary>"Trial, budget and limits"</summary>
            <div class="flex flex-col gap-2 pt-2">
                {TEXT_OPTIONS.map(text_field)}
                {RARE_SWITCHES.map(|switch| view! { <SwitchInput switch /> })}
                <When holds=offers_full_refresh><SwitchInput switch=FULL_REFRESH /></When>
            </div>
        </details>
    }
    .into_any()
}

#[component]
fn SwitchInput(switch: Switch) -> AnyView {
    let (address, Switch { name, label }) = (Address::current(), switch);
    let is_ticked = Memo::new(move |_| address.query.read().has(name));
    view! { <CheckboxInput label name is_ticked /> }.into_any()
}

/// A field for each parameter of the chosen assets.
#[component]
pub fn ParamFields(params: Memo<Vec<Parameter>>) -> AnyView {
    // The choices are part of the key, because a field reads them only when it is built.
    view! {
        <Each items=params key=|_, param| format!("{} {}", param.name, param.choices.join(" ")) let:param>
            <ParamField param />
        </Each>
    }
    .into_any()
}

/// A list if the parameter has choices, and otherwise a text box.
#[component]
fn ParamField(param: Memo<Parameter>) -> AnyView {
    let address = Address::current();
    let Parameter { name: label, choices, .. } = param.get_untracked();
    let name = format!("{PARAM_PREFIX}{label}");
    let value = Memo::new({
        let name = name.clone();
        move |_| address.field(&name)
    });
    let option = |choice: String| {
        let text = choice.clone();
        let is_chosen = Memo::new(move |_| *value.read() == text);
        view! { <option value=choice.clone() selected=is_chosen.get_untracked() prop:selected=is_chosen>{choice.clone()}</option> }
    };
    let input = if choices.is_empty() {
        view! { <TextBox name value placeholder=field!(param.default) /> }.into_any()
    } else {
        view! {
            <select class="input" name=name>
                <option value="">{move || format!("{} (default)", param.read().default)}</option>
                {choices.into_iter().map(option).collect_view()}
            </select>
        }
        .into_any()
    };
    let help = move || {
        let Parameter { description, rule, choices, .. } = param.get();
        // A list already shows what is allowed, so only a text box needs the rule.
        let rule = rule.filter(|_| choices.is_empty());
        description.into_iter().chain(rule).collect::<Vec<_>>().join(" · ")
    };
    view! {
        <label class="field">
            <span><span class="code">{label}</span> " " <small class="block text-muted">{help}</small></span>
            {input}
        </label>
    }
    .into_any()
}
