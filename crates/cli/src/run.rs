//! The commands that preview, launch and see through a backfill: `plan`, `launch`, `run` and `wait`.

use infill_engine::service::Service;
use infill_engine::{WorkerOptions, WorkerOrder};
use infill_wire::{
    BackfillId, BackfillState, Error, LaunchResult, LaunchedBackfill, PauseKind, Preview, Request,
    Result, RetryRequest, words,
};
use tokio::sync::watch;

use super::args::{LaunchCommand, RunArgs};
use super::options::PlanArgs;
use super::outside::join_tracked_job;
use super::target::{Control, Target};
use super::{Context, Exit, console, progress, show, signals};

pub async fn dispatch(
    context: &Context,
    target: Target<'_>,
    command: LaunchCommand,
) -> Result<Exit> {
    match command {
        LaunchCommand::Plan(args) => {
            let preview = target.preview(&args.request()).await?;
            show_preview(context, &preview);
            unless_refused(Exit::Done, &preview.refused)
        }
        LaunchCommand::Launch(args) => {
            let request = confirm_request(context, target, &args).await?;
            report_launch(context, &launched(context, target.launch(&request).await?)?)
        }
        LaunchCommand::Run(args) => match target {
            Target::Store(service, _) => {
                service.while_delivering_webhooks(run_locally(context, service, args)).await
            }
            Target::Server(_) => run_on_server(context, target, args).await,
        },
        LaunchCommand::Wait { id } => wait(context, target, id).await,
    }
}

async fn wait(context: &Context, target: Target<'_>, id: BackfillId) -> Result<Exit> {
    join_tracked_job(target, id).await?;
    let bar = progress::new_bar();
    target.wait(id, |backfill| progress::update(&bar, backfill)).await?;
    bar.finish_and_clear();
    report_outcome(context, target, id).await
}

/// Gives a backfill any new settings, and then resumes or retries it, whichever applies.
async fn resume_or_retry(
    target: Target<'_>,
    id: BackfillId,
    args: &PlanArgs,
) -> Result<BackfillId> {
    let tuned = target.control(id, Control::Set(args.tuning.tuning())).await?;
    let control = match tuned.backfill.state {
        BackfillState::Running => return Ok(id),
        BackfillState::Paused => Control::Resume,
        _ => Control::Retry(RetryRequest::default()),
    };
    target.control(id, control).await.map(|_| id)
}

/// `run` with `--server`. The server's workers execute the backfill, so Ctrl-C only stops the watching.
async fn run_on_server(context: &Context, target: Target<'_>, args: RunArgs) -> Result<Exit> {
    if args.slots.is_some() {
        return Err(Error::invalid(
            "--slots: with --server the runs are its workers' to execute; use --concurrency",
        ));
    }
    let (id, refused) = match args.backfill {
        Some(id) => (resume_or_retry(target, id, &args.plan).await?, Vec::new()),
        None => {
            let request = confirm_request(context, target, &args.plan).await?;
            let launch = launched(context, target.launch(&request).await?)?;
            let Some(id) = launch.backfill.id else { return report_launch(context, &launch) };
            (id, launch.refused)
        }
    };
    context.console.tell(format!("Backfill {id} is on the server, and goes on if you leave."));
    unless_refused(wait(context, target, id).await?, &refused)
}

fn report_launch(context: &Context, launch: &LaunchedBackfill) -> Result<Exit> {
    context.console.result(&launch.backfill, show::launched);
    unless_refused(Exit::Done, &launch.refused)
}

/// A command that had to leave out some of what it was asked for must not end as if all were well.
fn unless_refused(exit: Exit, refused: &[String]) -> Result<Exit> {
    if exit != Exit::Done || refused.is_empty() {
        return Ok(exit);
    }
    let count = words::count(refused.len() as u64, "asset");
    Err(Error::invalid(format!("{count} had to be left out: {}", refused[0])))
}

/// `run` on the store. This process is the backfill's worker, and a signal pauses the backfill.
async fn run_locally(context: &Context, service: &Service, args: RunArgs) -> Result<Exit> {
    let user = &context.user;
    let target = Target::Store(service, user);
    let earlier = match args.backfill {
        Some(id) => Some(resume_or_retry(target, id, &args.plan).await?),
        None => {
            service.continue_foreground(&args.plan.request(), user).await?.and_then(|backfill| {
                context.console.tell(format!(
                    "Continuing backfill {}, which the same command launched.",
                    backfill.id?
                ));
                backfill.id
            })
        }
    };
    let request = if earlier.is_none() {
        confirm_request(context, target, &args.plan).await?
    } else {
        Request::default()
    };
    // Signals are caught only from here on, so that Ctrl-C at the question above just exits.
    let orders = signals::listen(&context.console)?;
    let (id, refused) = match earlier {
        Some(id) => (id, Vec::new()),
        None => {
            let launch = launched(context, service.launch_foreground(&request, user).await?)?;
            let Some(id) = launch.backfill.id else { return report_launch(context, &launch) };
            (id, launch.refused)
        }
    };

    join_tracked_job(target, id).await?;
    execute_backfill(context, service, id, args.slots, orders).await?;
    unless_refused(report_outcome(context, target, id).await?, &refused)
}

/// Works on one backfill until it ends or pauses. A signal pauses it.
async fn execute_backfill(
    context: &Context,
    service: &Service,
    id: BackfillId,
    slots: Option<u32>,
    orders: watch::Receiver<WorkerOrder>,
) -> Result<()> {
    let user = &context.user;
    if let Some(opening) = service.backfill_detail(id).await?.resumes_at {
        context
            .console
            .tell(format!("Backfill {id} waits for its hours, which next begin at {opening}."));
    }
    let bar = progress::new_bar();
    let options = WorkerOptions {
        slots: slots.unwrap_or(u32::MAX),
        only_backfill: Some(id),
        until_idle: true,
        ..WorkerOptions::default()
    };
    let show_progress = async {
        let pause_on_signal = async {
            signals::until_told_to_stop(orders.clone()).await;
            service.interrupt(id, user).await
        };
        // The worker reports a failing store and decides when the work is over, so errors are dropped here.
        let _ = tokio::join!(
            service.wait_for_backfill(id, |backfill| progress::update(&bar, backfill)),
            pause_on_signal
        );
        std::future::pending().await
    };
    let work = async {
        tokio::select! {
            worked = service.run_worker(options, orders.clone()) => worked,
            never = show_progress => never,
        }
    };
    service.while_following_changes(work).await?;
    bar.finish_and_clear();
    // A worker with nothing in flight may have ended before the pause was stored.
    if *orders.borrow() != WorkerOrder::Work {
        service.interrupt(id, user).await?;
    } else if service.backfill_summary(id).await?.stage.is_some_and(|stage| stage.switch.is_some())
    {
        // Another process got to publishing it first.
        service
            .while_following_changes(
                service.while_tending_stages(Some(id), service.wait_for_backfill(id, |_| {})),
            )
            .await?;
    }
    Ok(())
}

/// Asks the user before a large backfill. The request then carries the digest of the plan that they saw,
/// so that nothing else can be launched.
async fn confirm_request(
    context: &Context,
    target: Target<'_>,
    args: &PlanArgs,
) -> Result<Request> {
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

/// Prints a launch's warnings, and fails with the new plan if that is not the one that was expected.
fn launched(context: &Context, launch: LaunchResult) -> Result<LaunchedBackfill> {
    match launch {
        LaunchResult::Launched(launched) => {
            context.console.warn(&launched.warnings);
            Ok(*launched)
        }
        LaunchResult::Changed(preview) => {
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

/// Prints how the backfill stands, and gives the exit code for that.
async fn report_outcome(context: &Context, target: Target<'_>, id: BackfillId) -> Result<Exit> {
    let detail = target.backfill(id).await?;
    context.console.warn(&detail.warnings);
    context.console.result(&detail, show::backfill);
    Ok(match detail.backfill.state {
        // It was to publish itself, and that was refused.
        BackfillState::Staged if detail.backfill.options.publish => Exit::BadInput,
        BackfillState::Succeeded | BackfillState::Staged => Exit::Done,
        BackfillState::Failed | BackfillState::Cancelled | BackfillState::Cancelling => {
            Exit::Unsuccessful
        }
        BackfillState::Paused | BackfillState::Running => {
            let was_interrupted =
                detail.backfill.pause.is_some_and(|pause| pause.kind == PauseKind::Interrupted);
            let alternative = if was_interrupted { ", or repeat the same command" } else { "" };
            context.console.tell(format!(
                "Backfill {id} is paused. To resume it here: infill run --backfill {id}{alternative}"
            ));
            Exit::Paused
        }
    })
}
