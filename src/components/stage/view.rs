//! The components that show and steer a backfill's stage.

use infill_wire::words;
use leptos::prelude::*;

use super::StageSummary;
use super::actions::{Discard, Publish, Undo};
use crate::address::paths;
use crate::components::backfill_list::Retry;
use crate::components::forms::{ActionButton, CheckboxInput, FormAction, Hidden, PostMenu};
use crate::live::{Each, When, field};

/// The milestones, and the tabs between the backfill's two pages. It is empty for a backfill that is not staged.
#[component]
pub fn StageBar(stage: Memo<StageSummary>, is_review: bool) -> AnyView {
    let id = stage.read_untracked().id;
    view! {
        <When holds=move || !stage.read().milestones.is_empty()>
            <section class="card milestones" aria-label="Stage">
                <ol>
                    <Each items=field!(stage.milestones) let:milestone>
                        <li class=field!(milestone.standing)>{field!(milestone.label)}</li>
                    </Each>
                </ol>
                <p class="text-muted">{field!(stage.assurance)}</p>
            </section>
            <When holds=move || stage.read().refusal.is_some()><p class="warning refusal">{field!(stage.refusal)}</p></When>
            <nav class="segmented self-start" aria-label="Pages of this backfill">
                <a href=paths::backfill(id) aria-current=(!is_review).then_some("page")>"Progress"</a>
                <a href=paths::review(id) aria-current=is_review.then_some("page")>"Changes"</a>
            </nav>
        </When>
    }
    .into_any()
}

#[component]
pub fn StageControls(stage: Memo<StageSummary>) -> AnyView {
    let id = stage.read_untracked().id;
    let id_field = move || view! { <Hidden name="id" value=id.to_string() /> };
    let stage_again =
        Signal::derive(move || format!("Stage {} again", words::number(stage.read().outdated)));
    view! {
        <When holds=move || { stage.read().outdated > 0 }>
            <ActionButton action={FormAction::new::<Retry>()} label=stage_again>{id_field()}</ActionButton>
        </When>
        <When holds=move || stage.read().can_discard>
            <PostMenu action={FormAction::new::<Discard>()} label="Discard…">
                {id_field()}
                <p>"This drops all that the backfill has built. Nothing live changes."</p>
                <button class="button dangerous">"Yes, discard it"</button>
            </PostMenu>
        </When>
        <When holds=move || stage.read().can_undo>
            <PostMenu action={FormAction::new::<Undo>()} label="Undo…">
                {id_field()}
                <p>"This puts back the data that the backfill replaced. Whatever has been built from the new data since turns stale."</p>
                <button class="button dangerous">"Yes, undo it"</button>
            </PostMenu>
        </When>
    }
    .into_any()
}

/// Only the page that shows the diff with this `digest` offers to publish. `effect` says what that would do.
#[component]
pub fn PublishMenu(
    stage: Memo<StageSummary>,
    digest: Memo<String>,
    effect: Memo<String>,
) -> AnyView {
    view! {
        <When holds=move || stage.read().can_publish>
            <PostMenu action={FormAction::new::<Publish>()} label="Publish…" class="button primary">
                <Hidden name="id" value=stage.read_untracked().id.to_string() />
                <Hidden name="digest" value=digest />
                <p>{effect}</p>
                <When holds=move || { stage.read().outdated > 0 }>
                    <CheckboxInput label="Publish even if inputs have changed" name="allow_stale" is_ticked=Memo::new(|_| false) />
                </When>
                <button class="button primary">"Yes, publish it"</button>
            </PostMenu>
        </When>
    }
    .into_any()
}
