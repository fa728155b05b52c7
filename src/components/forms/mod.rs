//! Forms. Every action is the target of a real HTML form, so it works without JavaScript and before
//! the bundle has loaded. Once it has, the same fields are posted without leaving the page.
//!
//! An action is a server function that returns an [`ActionOutcome`]. Its arguments are named like
//! the form's fields, and a form that lacks a required one is refused before the action runs.

mod action;
mod fields;
mod inputs;

pub use self::action::{
    ActionButton, ActionOutcome, FormAction, PostForm, PostMenu, form_fields, submitted_fields,
};
pub use self::fields::{BackfillIdField, Checkbox, LimitsForm, NumberField, Parsed};
pub use self::inputs::{CheckboxInput, Hidden, RestOfAddress, TextBox, TextField};
