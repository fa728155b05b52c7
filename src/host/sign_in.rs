//! The sign-in page. It has no script, and the server handles what it posts.

use leptos::prelude::*;

use super::{files, head};
use crate::address::paths;

/// `next` is the page to go on to, and `error` says why the last attempt failed.
pub fn form(next: String, error: Option<String>) -> String {
    let page = view! {
        <!DOCTYPE html>
        <html lang="en">
            <head>{head()} <title>"Sign in · infill"</title></head>
            <body>
                <main class="sign-in">
                    <h1 class="flex items-center gap-2">
                        <img src=files::ICON_PATH alt="" width="24" height="24" />
                        "Sign in to infill"
                    </h1>
                    <form class="card flex flex-col gap-3" method="post" action=paths::SIGN_IN>
                        {error.map(|error| view! { <p role="alert" class="warning refusal">{error}</p> })}
                        <input type="hidden" name="next" value=next />
                        <label>
                            <span class="caption">"Token"</span>
                            <input class="input" type="password" name="token" autocomplete="current-password" required autofocus />
                        </label>
                        <button class="button primary">"Sign in"</button>
                    </form>
                    <p class="text-muted">
                        "Whoever runs this server can make you one with"
                        <span class="code block text-ink">"infill token create NAME --role operator"</span>
                    </p>
                </main>
            </body>
        </html>
    };
    page.to_html()
}
