//! Passes the dashboard's forms to the service, and words what came of them.

use super::asset::{selected, spell_selection};
use super::{detail, form};
use crate::engine::Mirror;
use crate::schedule::Actor;
use crate::service::Service;
use crate::wire::views::{Outcome, Query};
use crate::wire::{Error, Launch, MarkRequest, Request, Result, RetryRequest, ScanRequest, words};

const MOST_MARKED_RANGES: usize = 10_000;

pub async fn launch(service: &Service, form: &Query, by: &Actor) -> Result<Outcome> {
    let mut request = form::request(form)?;
    if let Some((digest, once)) = form.get("digest").rsplit_once('.') {
        // The same form with other options, as after Back, is new work.
        let key = format!("{once} {}", form::command(form)?);
        (request.expect, request.idempotency_key) = (Some(digest.to_owned()), Some(key));
    }
    Ok(describe_launch(service.launch(&request, by).await?))
}

/// Rebuilds one partition, whatever its status. It never launches more, since nobody saw a preview.
pub async fn run_again(service: &Service, form: &Query, by: &Actor) -> Result<Outcome> {
    let (asset, selection) = (form.get("asset"), form.get("p"));
    let mut request = Request {
        assets: vec![asset.to_owned()],
        partitions: selection.to_owned(),
        all: true,
        idempotency_key: Some(format!("{} {asset} {selection}", form.get("launch_key"))),
        ..Request::default()
    };
    let plan = service.preview(&request).await?;
    if plan.selected.total != 1 {
        return Err(Error::invalid(format!(
            "Run again takes one partition, and this selects {}, so nothing was launched",
            words::number(plan.selected.total)
        )));
    }
    // Given the digest, the service answers with an unfinished backfill of this plan if it has one.
    request.expect = Some(plan.digest);
    Ok(describe_launch(service.launch(&request, by).await?))
}

fn describe_launch(launch: Launch) -> Outcome {
    let (message, change) = match launch {
        Launch::Changed(_) => (
            "The plan has changed, so nothing was launched.".to_owned(),
            ("changed", "on".to_owned()),
        ),
        Launch::Launched(launched) => match launched.backfill.id {
            Some(id) => (format!("Launched backfill #{id}."), ("launched", id.to_string())),
            None => ("There was nothing to launch.".to_owned(), ("launched", String::new())),
        },
    };
    Outcome { message, changes: vec![(change.0.to_owned(), change.1)] }
}

pub async fn cancel(service: &Service, form: &Query, by: &Actor) -> Result<Outcome> {
    let id = backfill(form)?;
    service.cancel(id, by).await?;
    Ok(done(format!("Cancelled backfill #{id}. Finished work is kept.")))
}

pub async fn pause(service: &Service, form: &Query, by: &Actor) -> Result<Outcome> {
    let id = backfill(form)?;
    service.pause(id, by).await?;
    Ok(done(format!("Paused backfill #{id}. Runs in flight will finish.")))
}

pub async fn resume(service: &Service, form: &Query, by: &Actor) -> Result<Outcome> {
    let id = backfill(form)?;
    service.resume(id, by).await?;
    Ok(done(format!("Resumed backfill #{id}.")))
}

pub async fn retry(service: &Service, form: &Query, by: &Actor) -> Result<Outcome> {
    let id = backfill(form)?;
    let request = RetryRequest {
        assets: form.has("asset").then(|| form.get("asset").to_owned()).into_iter().collect(),
        partitions: form.get("p").to_owned(),
    };
    service.retry(id, &request, by).await?;
    Ok(done(format!("Retrying backfill #{id}.")))
}

pub async fn adjust(service: &Service, form: &Query, by: &Actor) -> Result<Outcome> {
    let id = backfill(form)?;
    service.tune(id, &form::tuning(form)?, by).await?;
    Ok(done(format!("Changed the settings of backfill #{id}.")))
}

pub async fn mark(service: &Service, form: &Query, by: &Actor) -> Result<Outcome> {
    let partitions = service.read(|mirror| counted_on_card(mirror, form)).await??;
    let request = MarkRequest {
        assets: vec![form.get("asset").to_owned()],
        partitions,
        mark: form.get("as").parse()?,
        keep_downstream: form.has("keep_downstream"),
    };
    let marked = service.mark(&request, by).await?;
    let (count, stale) = (
        words::count(marked.partitions, "partition"),
        words::count(marked.leaves_stale, "dependant"),
    );
    Ok(done(format!("Marked {count} as {}, which leaves {stale} stale.", request.mark)))
}

/// A selection of exactly the partitions that the card counted when `form` was drawn.
fn counted_on_card(mirror: &Mirror, form: &Query) -> Result<String> {
    let id = mirror.graph().catalog.find(form.get("asset"))?;
    let (space, partitions) = (&mirror.graph().asset(id).space, selected(mirror, id, form));
    if let Some(status) = form.selected_status().filter(|_| partitions.is_empty()) {
        return Err(Error::invalid(format!(
            "no partition is {status} any more, so nothing was marked"
        )));
    }
    if detail::fingerprint(space, &partitions) != form.get("fingerprint") {
        return Err(Error::invalid(
            "the selection holds other partitions than it did when you saw it, so nothing was \
             marked; look at it again",
        ));
    }
    match form.selected_status() {
        Some(_) => spell_selection(space, &partitions, MOST_MARKED_RANGES),
        None => Ok(form.get("p").to_owned()),
    }
}

pub async fn refresh_keys(service: &Service, form: &Query, by: &Actor) -> Result<Outcome> {
    let lists = service.keys(&[form.get("asset").to_owned()], Some(by)).await?;
    if let Some(error) = lists.iter().find_map(|list| list.error.as_ref()) {
        return Err(Error::invalid(format!("The keys were kept as they were: {error}")));
    }
    let keys = lists.iter().map(|list| list.keys.len() as u64).sum();
    Ok(done(format!("Found {}.", words::count(keys, "key"))))
}

/// Without a digest it only previews, and puts what it found in the page's address.
pub async fn scan(service: &Service, form: &Query, by: &Actor) -> Result<Outcome> {
    let expect = form.has("digest").then(|| form.get("digest").to_owned());
    let mut request = ScanRequest {
        assets: vec![form.get("asset").to_owned()],
        dry_run: expect.is_none(),
        expect,
    };
    let mut scanned = service.scan(&request, by).await?;
    if request.dry_run && !scanned.has_news() {
        // There is nothing to ask about, but there may be fingerprints to keep.
        (request.dry_run, request.expect) = (false, Some(scanned.digest));
        scanned = service.scan(&request, by).await?;
    }
    let message =
        [scanned.summary()].into_iter().chain(scanned.warnings).collect::<Vec<_>>().join(" Note: ");
    let (message, changes) = match scanned.recorded {
        true => (message, [String::new(), String::new()]),
        false => ("Scanned. Nothing is recorded yet.".to_owned(), [message, scanned.digest]),
    };
    Ok(Outcome {
        message,
        changes: ["scanned", "scan_digest"].map(str::to_owned).into_iter().zip(changes).collect(),
    })
}

fn backfill(form: &Query) -> Result<i64> {
    form::id("backfill", form.get("id"))
}

fn done(message: String) -> Outcome {
    Outcome { message, changes: Vec::new() }
}
