//! What a page shows in place of data that could not be loaded.

use infill_wire::ErrorKind;
use leptos::prelude::*;
use leptos_meta::Title;

use crate::live::PageError;

#[component]
pub fn ErrorCard(error: PageError) -> AnyView {
    error.set_response_status();
    let title = match error.kind() {
        ErrorKind::NotFound => "Not found",
        ErrorKind::Invalid | ErrorKind::Conflict => "This address needs correcting",
        ErrorKind::SignedOut | ErrorKind::Forbidden => "You may not see this",
        ErrorKind::System => "This could not be loaded",
    };
    view! {
        <Title text=title />
        <div class="card error-card">
            <i class="icon icon-triangle-alert"></i>
            <h1>{title}</h1>
            <p class="whitespace-pre-wrap">{error.to_string()}</p>
            <a class="button" href="/">"See all assets"</a>
        </div>
    }
    .into_any()
}
