//! Who is looking at the page, so that it shows only the controls that they may use. This is a
//! courtesy: the server checks every request whatever the page showed.

use infill_wire::{Caller, Role};
use leptos::prelude::*;

/// Makes the [`Caller`] available as a context in the browser too. The server has it from the
/// request and writes it into the page, where the browser finds it.
pub fn share_caller() {
    if let Some(caller) = SharedValue::new(use_context::<Caller>).into_inner() {
        provide_context(caller);
    }
}

pub fn can_operate() -> bool {
    with_context(|caller: &Caller| caller.role == Role::Operator).unwrap_or(false)
}

/// Draws its children for an operator, and nothing for a viewer.
#[component]
pub fn ForOperators(children: Children) -> AnyView {
    can_operate().then(children).into_any()
}
