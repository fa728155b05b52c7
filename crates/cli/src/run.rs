//! `plan`, `launch`, `run` and `wait`.

use indicatif::{ProgressBar, ProgressStyle};
use infill_engine::WorkerOptions;
use infill_engine::service::Service;
use infill_wire::{
    Backfill, BackfillId, BackfillState, Error, Launch, PauseKind, Preview, Request, Result,
    RetryRequest, words,
};

use super::args::{Launching, RunArgs};
use super::options::PlanArgs;
use super::target::{Control, Target};
use super::{Context, Exit, console, show, signals};

pub async fn dispatch(context: &Context, target: Target<'_>, command: Launching) -> Result<Exit> {
    match command {
        Launching::Plan(args) => {
            show_preview(context, &target.preview(&args.request()).await?);
            Ok(Exit::Done)
        }
        Launching::Launch(args) => {
            let request = confirmed(context, target, &args).await?;
            context
                .console
                .result(&launched(context, target.launch(&request).await?)?, show::launched);
            Ok(Exit::Done)
        }
        Launching::Run(args) => match target {
            Target::Store(service, _) => service.notifying(run_here(context, service, args)).await,
            Target::Server(_) => run_there(context, target, args).await,
        },
        Launching::Wait { id } => wait(context, target, id).await,
    }
}

async fn wait(context: &Context, target: Target<'_>, id: BackfillId) -> Result<Exit> {
    let bar = progress_bar();
    target.wait(id, |backfill| advance(&bar, backfill)).await?;
    bar.finish_and_clear();
    conclude(context, target, id).await
}

/// Resumes or retries it, whichever applies, with any new settings.
async fn take_up(target: Target<'_>, id: BackfillId, args: &PlanArgs) -> Result<BackfillId> {
    let control = match target.control(id, Control::Set(args.tuning.tuning())).await?.backfill.state
    {
        BackfillState::Running => return Ok(id),
        BackfillState::Paused => Control::Resume,
        _ => Control::Retry(RetryRequest::default()),
    };
    target.control(id, control).await.map(|_| id)
}

/// The server's workers execute it, so leaving only stops the watching.
async fn run_there(context: &Context, target: Target<'_>, args: RunArgs) -> Result<Exit> {
    if args.slots.is_some() {
        return Err(Error::invalid(
            "--slots: with --server the runs are its workers' to execute; use --concurrency",
        ));
    }
    let id = match args.backfill {
        Some(id) => take_up(target, id, &args.plan).await?,
        None => {
            match launched(
                context,
                target.launch(&confirmed(context, target, &args.plan).await?).await?,
            )? {
                Backfill { id: Some(id), .. } => id,
                nothing => return Ok(nothing_to_do(context, &nothing)),
            }
        }
    };
    context.console.tell(format!("Backfill {id} is on the server, and goes on if you leave."));
    wait(context, target, id).await
}

fn nothing_to_do(context: &Context, nothing: &Backfill) -> Exit {
    context.console.result(nothing, show::launched);
    Exit::Done
}

async fn run_here(context: &Context, service: &Service, args: RunArgs) -> Result<Exit> {
    let user = &context.user;
    let target = Target::Store(service, user);
    let earlier = match args.backfill {
        Some(id) => Some(take_up(target, id, &args.plan).await?),
        None => service.continue_attended(&args.plan.request(), user).await?.and_then(|backfill| {
            context.console.tell(format!(
                "Continuing backfill {}, which the same command launched.",
                backfill.id?
            ));
            backfill.id
        }),
    };
    let request = if earlier.is_none() {
        confirmed(context, target, &args.plan).await?
    } else {
        Request::default()
    };
    let orders = signals::orders(&context.console)?;
    let id = match earlier {
        Some(id) => id,
        None => match launched(context, service.launch_attended(&request, user).await?)? {
            Backfill { id: Some(id), .. } => id,
            nothing => return Ok(nothing_to_do(context, &nothing)),
        },
    };

    let bar = progress_bar();
    let options = WorkerOptions {
        slots: args.slots.unwrap_or(u32::MAX),
        only_backfill: Some(id),
        until_idle: true,
        ..WorkerOptions::default()
    };
    let watch = async {
        let pause_on_signal = async {
            signals::until_told_to_stop(orders.clone()).await;
            service.interrupt(id, user).await
        };
        // Faults are the worker's to report, and it decides when this is over.
        let _ = tokio::join!(service.wait(id, |backfill| advance(&bar, backfill)), pause_on_signal);
        std::future::pending().await
    };
    let work = async {
        tokio::select! {
            worked = service.work(options, orders.clone()) => worked,
            never = watch => never,
        }
    };
    service.following(work).await?;
    bar.finish_and_clear();
    // A worker with nothing in flight may have ended before the pause was stored.
    if *orders.borrow() != infill_engine::Order::Work {
        service.interrupt(id, user).await?;
    }
    conclude(context, target, id).await
}

/// The request, bound to the plan that the user has seen if they were asked.
async fn confirmed(context: &Context, target: Target<'_>, args: &PlanArgs) -> Result<Request> {
    let mut request = args.request();
    if args.yes || request.expect.is_some() || !console::is_interactive() {
        return Ok(request);
    }
    let preview = target.preview(&request).await?;
    if preview.is_large() {
        context.console.tell(show::preview(&preview));
        context.console.warn(&preview.warnings);
        if !console::confirm(&format!("Launch {}?", words::count(preview.runs, "run"))) {
            return Err(Error::invalid("nothing was launched"));
        }
        request.expect = Some(preview.digest);
    }
    Ok(request)
}

fn launched(context: &Context, launch: Launch) -> Result<Backfill> {
    match launch {
        Launch::Launched(launched) => {
            context.console.warn(&launched.warnings);
            Ok(launched.backfill)
        }
        Launch::Changed(preview) => {
            show_preview(context, &preview);
            Err(Error::invalid(format!(
                "--expect: the plan has changed since it was previewed, so nothing was launched; \
                 to launch it as it is now, pass --expect {}",
                preview.digest
            )))
        }
    }
}

fn show_preview(context: &Context, preview: &Preview) {
    context.console.result(preview, show::preview);
    if !context.console.json {
        context.console.warn(&preview.warnings);
    }
}

async fn conclude(context: &Context, target: Target<'_>, id: BackfillId) -> Result<Exit> {
    let detail = target.backfill(id).await?;
    context.console.result(&detail, show::backfill);
    Ok(match detail.backfill.state {
        BackfillState::Succeeded => Exit::Done,
        BackfillState::Failed | BackfillState::Cancelled | BackfillState::Cancelling => {
            Exit::Unsuccessful
        }
        BackfillState::Paused | BackfillState::Running => {
            let was_interrupted =
                detail.backfill.pause.is_some_and(|it| it.kind == PauseKind::Interrupted);
            let alternative = if was_interrupted { ", or repeat the same command" } else { "" };
            context.console.tell(format!(
                "Backfill {id} is paused. To resume it here: infill run --backfill {id}{alternative}"
            ));
            Exit::Paused
        }
    })
}

/// It draws only on a terminal.
fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix} {wide_bar} {human_pos}/{human_len} {msg}");
    ProgressBar::new(0).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}

fn advance(bar: &ProgressBar, backfill: &Backfill) {
    let counts = backfill.counts;
    bar.set_prefix(format!("Backfill {}", backfill.id.unwrap_or_default()));
    bar.set_length(counts.total);
    bar.set_position(counts.total - counts.pending - counts.running);
    let notable =
        [(counts.running, "running"), (counts.failed, "failed"), (counts.blocked, "blocked")];
    bar.set_message(show::list_counts(&notable));
}
