//! Who is looking, so that a page shows only the controls that they can use.

use leptos::prelude::*;

use crate::wire::{Caller, Role};

/// The server decides, and the browser finds its answer in the page.
pub fn provide() {
    #[cfg(feature = "ssr")]
    let find = crate::host::caller;
    #[cfg(not(feature = "ssr"))]
    let find = || None::<Caller>;
    if let Some(caller) = SharedValue::new(find).into_inner() {
        provide_context(caller);
    }
}

pub fn can_operate() -> bool {
    with_context(|caller: &Caller| caller.role == Role::Operator).unwrap_or(false)
}

pub fn for_operators(control: impl FnOnce() -> AnyView) -> AnyView {
    can_operate().then(control).into_any()
}
