//! The process that takes a tracked job's locks, keeps them while any of the job is left, and records its end.

use std::io::Read;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use infill_connectors::PARENT_RUN_VARIABLE;
use infill_core::decode::decode;
use infill_engine::service::Service;
use infill_wire::{
    Error, ErrorKind, Result, TrackEnding, TrackExit, TrackReply, TrackRequest, TrackedAssets,
    words,
};
use rustix::process::Signal;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::dbt_results::ResultsWatch;
use super::job::Signals;
use super::messages::{FromFront, FromKeeper, read_in_background, write_message};
use super::{OUTPUT_FOR_KEEPER, TOKEN_FOR_KEEPER};
use crate::args::TrackArgs;
use crate::client::Client;
use crate::context::{Context, variable};
use crate::target::Target;

pub const PROCESS_NAME: &str = "infill-keeper";

const CALL_TIMEOUT: Duration = Duration::from_secs(30);
/// Opening a project may take a parse of dbt's, and a scan may take as long.
const SLOW_STEP_TIMEOUT: Duration = Duration::from_secs(300);
const WAITING_POLL_INTERVAL: Duration = Duration::from_millis(250);
const RENEWAL_INTERVAL: Duration = Duration::from_secs(2);
/// How long the runs in the way get to stop, once they have been told to.
const TIME_TO_MAKE_WAY: Duration = Duration::from_secs(120);
/// A store that has answered before may only be restarting, and is tried again for this long.
const TIME_TO_COME_BACK: Duration = Duration::from_secs(20);

const LOG_BYTES_PER_REQUEST: usize = 256 * 1024;
const MOST_UNSENT_LOG_BYTES: usize = 5_000_000;
const MAX_OUTPUT_BYTES: u64 = 5_000_000;

/// What the keeper has heard of the job.
#[derive(Default)]
struct JobNews {
    started: Option<Instant>,
    unsent_log: String,
    ended: Option<(TrackExit, Option<String>)>,
}

/// The store or the server, once it has been opened.
enum Connection {
    Store(Service),
    Server(Client),
}

struct Keeper<'a> {
    context: &'a Context,
    server: Option<&'a str>,
    connection: Option<Connection>,
    front: UnixStream,
    news: watch::Sender<JobNews>,
    request: TrackRequest,
    last_answered: Option<Instant>,
}

/// Its standard output is the socket to the front, and its standard input is the pipe that the job holds open.
pub async fn keep(
    context: Result<Context>,
    server: Option<&str>,
    args: &TrackArgs,
) -> std::io::Result<()> {
    let front = UnixStream::from(std::io::stdout().as_fd().try_clone_to_owned()?);
    // A signal that stops the job's whole service must leave the keeper to record that.
    let _caught = Signals::catch(&[Signal::HUP, Signal::INT, Signal::TERM]);
    match &context {
        Ok(context) => {
            let news = listen(&front)?;
            let mut keeper = Keeper {
                context,
                server,
                connection: None,
                front: front.try_clone()?,
                news,
                request: first_request(args),
                last_answered: None,
            };
            keeper.follow_job(args).await;
            if let Some(Connection::Store(service)) = &keeper.connection {
                timeout(CALL_TIMEOUT / 10, service.store().close()).await.ok();
            }
        }
        Err(error) => write_message(&front, &FromKeeper::NoLocks(error.clone())),
    }
    write_message(&front, &FromKeeper::Done);
    Ok(())
}

fn first_request(args: &TrackArgs) -> TrackRequest {
    let words: Vec<String> =
        args.command.iter().map(|word| words::shell_word(&word.to_string_lossy())).collect();
    TrackRequest {
        token: variable(TOKEN_FOR_KEEPER).unwrap_or_default(),
        writes: TrackedAssets {
            assets: args.assets.clone(),
            exclude: args.excluded.exclude.clone(),
            dbt: args.dbt,
        },
        partitions: args.partitions.join(","),
        job: words.join(" "),
        link: args.link.clone(),
        allow_target: args.allow_target.clone(),
        parent: variable(PARENT_RUN_VARIABLE),
        dag_run: variable("AIRFLOW_CTX_DAG_ID")
            .zip(variable("AIRFLOW_CTX_DAG_RUN_ID"))
            .map(Into::into),
        ..TrackRequest::default()
    }
}

/// Keeps the news up to date from threads of their own, so that a store that hangs never holds the job up.
fn listen(front: &UnixStream) -> std::io::Result<watch::Sender<JobNews>> {
    let news = watch::Sender::new(JobNews::default());
    let (from_front, from_pipe) = (news.clone(), news.clone());
    let (front_is_there, front_has_gone) = std::sync::mpsc::channel::<()>();
    read_in_background(front.try_clone()?, move |message| {
        let _ = &front_is_there;
        from_front.send_modify(|news| news.add(message));
    })?;
    std::thread::Builder::new().spawn(move || {
        std::io::copy(&mut std::io::stdin(), &mut std::io::sink()).ok();
        front_has_gone.recv().ok();
        from_pipe.send_modify(|news| {
            let exit =
                if news.started.is_some() { TrackExit::Killed } else { TrackExit::NotStarted };
            news.ended.get_or_insert((
                exit,
                Some("`infill track` was killed, so the job's exit code is not known".to_owned()),
            ));
        });
    })?;
    Ok(news)
}

impl JobNews {
    fn add(&mut self, message: FromFront) {
        match message {
            FromFront::Started => self.started = Some(Instant::now()),
            FromFront::Ended { exit, error } => self.ended = Some((exit, error)),
            FromFront::Log(lines) => self.unsent_log += &lines,
        }
        if self.unsent_log.len() > 2 * MOST_UNSENT_LOG_BYTES {
            let dropped = self.take_log(MOST_UNSENT_LOG_BYTES).len() as u64;
            self.unsent_log.insert_str(
                0,
                &format!("[infill dropped {} bytes here]\n", words::number(dropped)),
            );
        }
    }

    /// Takes up to `limit` bytes, in whole lines where it can.
    fn take_log(&mut self, limit: usize) -> String {
        let end = (0..=limit.min(self.unsent_log.len()))
            .rfind(|end| self.unsent_log.is_char_boundary(*end))
            .unwrap_or(0);
        let after_line = self.unsent_log[..end].rfind('\n').filter(|_| end < self.unsent_log.len());
        self.unsent_log.drain(..after_line.map_or(end, |newline| newline + 1)).collect()
    }
}

impl Keeper<'_> {
    async fn follow_job(&mut self, args: &TrackArgs) {
        let leave = self.take_locks(args).await;
        let results = args.dbt.then(|| ResultsWatch::before(&args.command, self.dbt_project_dir()));
        // What is wrong with the request or the project will be just as wrong later.
        let is_over = matches!(&leave, FromKeeper::Joined)
            || matches!(&leave, FromKeeper::NoLocks(error) if error.kind != ErrorKind::System);
        self.say(&leave);
        if is_over {
            return;
        }
        let mut news = self.news.subscribe();
        news.wait_for(|news| news.started.is_some() || news.ended.is_some()).await.ok();
        while news.borrow().ended.is_none() {
            self.send_log().await.ok();
            timeout(RENEWAL_INTERVAL, news.wait_for(|news| news.ended.is_some())).await.ok();
        }
        if let Err(error) = self.record_end(results).await {
            self.warn(&[format!(
                "the job is not recorded, so `infill mark` what it built: {error}"
            )]);
        }
        variable(OUTPUT_FOR_KEEPER).filter(|path| path != "/dev/null").map(std::fs::remove_file);
    }

    async fn take_locks(&mut self, args: &TrackArgs) -> FromKeeper {
        if let Err(error) = self.prepare(args).await {
            return FromKeeper::NoLocks(error);
        }
        let (began, mut told) = (Instant::now(), Vec::new());
        while self.news.borrow().started.is_none() && self.news.borrow().ended.is_none() {
            self.request.preempt = began.elapsed() >= args.wait;
            let reply = match self.call_patiently().await {
                Ok(TrackReply { run: None, .. }) => return FromKeeper::Joined,
                Ok(reply) if reply.waits_for.is_empty() => return FromKeeper::Go,
                Ok(reply) => reply,
                Err(error) => return FromKeeper::NoLocks(error),
            };
            let in_the_way = words::shorten(&words::list(&reply.waits_for), 300);
            if self.request.preempt
                && (!reply.can_preempt
                    || began.elapsed() > args.wait.saturating_add(TIME_TO_MAKE_WAY))
            {
                return FromKeeper::NoLocks(Error::system(format!(
                    "--wait is over, and it would still overlap {in_the_way}"
                )));
            }
            if !told.contains(&self.request.preempt) {
                told.push(self.request.preempt);
                let wait = words::duration(args.wait.as_secs_f64());
                let message = if self.request.preempt {
                    format!("Stopping {in_the_way}, to be queued again.")
                } else {
                    format!("Waiting up to {wait} for {in_the_way}.")
                };
                self.say(&FromKeeper::Tell(message));
            }
            sleep(WAITING_POLL_INTERVAL).await;
        }
        FromKeeper::NoLocks(Error::system("it was not waited for"))
    }

    /// A quick question comes first, so that a store that hangs does not get all the time that a scan may take.
    async fn prepare(&mut self, args: &TrackArgs) -> Result<()> {
        self.connect().await?;
        let Some(target) = self.target() else { return Ok(()) };
        self.within(CALL_TIMEOUT, target.outside_runs(None, 1)).await?;
        if let Target::Store(service, _) = target {
            self.within(SLOW_STEP_TIMEOUT, service.list_new_keys()).await?;
        }
        if !args.no_scan {
            match self
                .within(SLOW_STEP_TIMEOUT, target.scan_tracked_inputs(&self.request.writes))
                .await
            {
                Ok(scanned) => self.warn(&Vec::from_iter(
                    scanned.failures.into_iter().map(|failure| failure.error),
                )),
                Err(error) if error.kind == ErrorKind::System => {
                    self.warn(&[format!("its sources were not scanned: {error}")])
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Sends all the output so far, and at least one request. A piece that gets no answer is sent again as it was.
    async fn send_log(&mut self) -> Result<()> {
        loop {
            if self.request.log.is_empty() {
                self.news
                    .send_modify(|news| self.request.log = news.take_log(LOG_BYTES_PER_REQUEST));
            }
            let was_full = !self.news.borrow().unsent_log.is_empty();
            self.call().await?;
            self.request.log_position += std::mem::take(&mut self.request.log).len() as u64;
            if !was_full {
                return Ok(());
            }
        }
    }

    async fn record_end(&mut self, results: Option<ResultsWatch>) -> Result<()> {
        let (exit, error) = self.news.borrow().ended.clone().unwrap_or((TrackExit::Killed, None));
        if exit == TrackExit::NotStarted && self.last_answered.is_none() {
            return Ok(());
        }
        if !self.request.log.is_empty() || !self.news.borrow().unsent_log.is_empty() {
            self.send_log().await.ok();
        }
        let dbt = results.filter(|_| exit != TrackExit::NotStarted).map(|results| results.read());
        let dbt = dbt.and_then(|read| read.map_err(|error| self.warn(&[error.message])).ok());
        self.request.ending = Some(match read_output() {
            Ok(output) => TrackEnding { exit, error, output, dbt },
            Err(error) => {
                self.warn(std::slice::from_ref(&error));
                TrackEnding {
                    exit: TrackExit::Failed,
                    error: Some(error),
                    output: String::new(),
                    dbt,
                }
            }
        });
        self.call_patiently().await.map(drop)
    }

    async fn call_patiently(&mut self) -> Result<TrackReply> {
        let began = Instant::now();
        loop {
            match self.call().await {
                Err(error)
                    if error.kind == ErrorKind::System
                        && self.last_answered.is_some()
                        && began.elapsed() < TIME_TO_COME_BACK =>
                {
                    sleep(WAITING_POLL_INTERVAL * 4).await;
                }
                reply => return reply,
            }
        }
    }

    async fn call(&mut self) -> Result<TrackReply> {
        self.connect().await?;
        self.request.seconds_running =
            self.news.borrow().started.map(|started| started.elapsed().as_secs_f64());
        let Some(target) = self.target() else { return Ok(TrackReply::default()) };
        let has_manifest = self.request.ending.as_ref().is_some_and(|ending| ending.dbt.is_some());
        let limit = if has_manifest { SLOW_STEP_TIMEOUT } else { CALL_TIMEOUT };
        let reply = self.within(limit, target.track(self.request.clone())).await?;
        self.last_answered = Some(Instant::now());
        self.warn(&reply.warnings);
        Ok(reply)
    }

    async fn connect(&mut self) -> Result<()> {
        if self.connection.is_none() {
            self.connection = Some(match self.server {
                Some(url) => Connection::Server(Client::new(
                    url,
                    variable("INFILL_TOKEN"),
                    &self.context.console.secrets,
                )?),
                None => Connection::Store(
                    self.within(SLOW_STEP_TIMEOUT, self.context.open_service()).await?,
                ),
            });
        }
        Ok(())
    }

    fn target(&self) -> Option<Target<'_>> {
        Some(match self.connection.as_ref()? {
            Connection::Store(service) => Target::Store(service, &self.context.user),
            Connection::Server(client) => Target::Server(client),
        })
    }

    fn dbt_project_dir(&self) -> Option<std::path::PathBuf> {
        let Some(Connection::Store(service)) = &self.connection else { return None };
        service
            .config()
            .project
            .specs
            .iter()
            .find_map(|spec| Some(spec.dbt_model()?.project.dir.clone()))
    }

    /// Tells the front how long `step` may take. The front stops waiting by itself if this process hangs for longer.
    async fn within<T>(&self, limit: Duration, step: impl Future<Output = Result<T>>) -> Result<T> {
        self.say(&FromKeeper::Working { seconds: (limit + CALL_TIMEOUT).as_secs() });
        let late = |_| {
            Error::system(format!(
                "the store or the server did not answer within {}",
                words::duration(limit.as_secs_f64())
            ))
        };
        timeout(limit, Box::pin(step)).await.map_err(late)?
    }

    fn warn(&self, warnings: &[String]) {
        warnings
            .iter()
            .for_each(|warning| self.say(&FromKeeper::Tell(format!("warning: {warning}"))));
    }

    /// The front knows none of the project's secrets, so they are masked here.
    fn say(&self, message: &FromKeeper) {
        let mask = |text: &str| self.context.console.secrets.mask(text).into_owned();
        match message {
            FromKeeper::Tell(text) => write_message(&self.front, &FromKeeper::Tell(mask(text))),
            FromKeeper::NoLocks(error) => write_message(
                &self.front,
                &FromKeeper::NoLocks(Error::new(error.kind, mask(&error.message))),
            ),
            other => write_message(&self.front, other),
        }
    }
}

fn read_output() -> Result<String, String> {
    let mut bytes = Vec::new();
    // Reading anything but a regular file, such as a FIFO, could block for ever.
    if let Some(path) =
        variable(OUTPUT_FOR_KEEPER).filter(|path| std::path::Path::new(path).is_file())
    {
        let read = std::fs::File::open(path)
            .and_then(|file| file.take(MAX_OUTPUT_BYTES + 1).read_to_end(&mut bytes));
        read.map_err(|error| format!("cannot read $INFILL_OUTPUT: {error}"))?;
    }
    if bytes.len() as u64 > MAX_OUTPUT_BYTES {
        return Err("$INFILL_OUTPUT is over the limit of 5 MB; report less".to_owned());
    }
    let decoded = decode(&bytes)
        .checked()
        .map_err(|_| "$INFILL_OUTPUT is not UTF-8; make the job write UTF-8")?;
    Ok(decoded.text.to_string())
}
