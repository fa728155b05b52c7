//! Reloads the configuration when its files change, and keeps the last good one while they have an
//! error.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use infill_config::{Config, FILE_TIME_RESOLUTION, FileWatch, Secrets};
use infill_core::time::UnixSeconds;
use infill_wire::Result;
use tokio::task::JoinHandle;

/// A handful of files are checked for changes before every run. With thousands, each check is
/// followed by a rest this many times as long as the check took.
const REST_TO_CHECK_RATIO: u32 = 20;

/// An editor that saves in place leaves the file empty or half written for a moment, and such a file
/// may well be valid. So a reload counts only if no file has been edited for this long.
const SETTLE_TIME: Duration = Duration::from_millis(250);
/// The most times that one reload reads the files, in case one of them never holds still.
const SETTLE_TRIES: u32 = 8;

/// How long a caller waits for a reload, since it holds locks meanwhile. A slower reload, such as
/// one that runs dbt, goes on in the background and a later call picks up its result.
const LONGEST_RELOAD_WAIT: Duration = Duration::from_secs(1);

/// The configuration in force, with what is needed to notice that its files have changed.
pub(crate) struct LiveConfig {
    file: PathBuf,
    secrets: Secrets,
    pub config: Arc<Config>,
    /// Why the configuration on disk is not the one in force, if it is not.
    pub error: Option<String>,
    /// The files that the configuration was read from.
    watch: FileWatch,
    /// The files are not checked for changes before this instant.
    next_check: Instant,
    /// The reload in progress, if there is one.
    reload: Option<JoinHandle<Reloaded>>,
}

/// What came of reading the configuration again.
struct Reloaded {
    config: Result<Config>,
    /// The files that were read, which are watched even if they had an error.
    watch: FileWatch,
}

impl LiveConfig {
    pub fn load(file: &Path, now: UnixSeconds, secrets: &Secrets) -> Result<Self> {
        let mut watch = FileWatch::default();
        let config = Arc::new(Config::load(file, now, &mut watch, secrets)?);
        Ok(Self {
            file: file.to_owned(),
            secrets: secrets.clone(),
            config,
            error: None,
            watch,
            next_check: Instant::now(),
            reload: None,
        })
    }

    pub fn is_reloading(&self) -> bool {
        self.reload.is_some()
    }

    fn has_changed(&mut self) -> bool {
        let started = Instant::now();
        let has_changed = started >= self.next_check && self.watch.has_changed();
        if !has_changed && started >= self.next_check && self.watch.has_many_files() {
            self.next_check = Instant::now() + started.elapsed() * REST_TO_CHECK_RATIO;
        }
        has_changed
    }

    /// Starts a reload if a file has changed, and returns whether a reload has finished.
    pub async fn refresh(&mut self, now: UnixSeconds) -> bool {
        let mut longest_wait = Duration::ZERO;
        if self.reload.is_none() && self.has_changed() {
            let (file, secrets, previous) =
                (self.file.clone(), self.secrets.clone(), self.watch.clone());
            self.reload = Some(tokio::task::spawn_blocking(move || {
                load_when_settled(&file, &previous, now, &secrets)
            }));
            longest_wait = LONGEST_RELOAD_WAIT;
        }
        let Some(reload) =
            self.reload.as_mut().filter(|reload| reload.is_finished() || !longest_wait.is_zero())
        else {
            return false;
        };
        let Ok(finished) = tokio::time::timeout(longest_wait, reload).await else { return false };
        self.reload = None;
        let Ok(reloaded) = finished else { return false };
        self.put_in_force(reloaded);
        true
    }

    /// Switches to the reloaded configuration. If that has an error, the last good one stays, with the
    /// versions of the code that is on disk.
    fn put_in_force(&mut self, Reloaded { config: loaded, mut watch }: Reloaded) {
        let error =
            loaded.as_ref().err().map(|error| self.secrets.mask(&error.message).into_owned());
        match &error {
            Some(error) if self.error.as_ref() != Some(error) => {
                tracing::error!("{error}; the last good configuration stays in force");
            }
            None if self.error.is_some() => tracing::info!("the configuration is good again"),
            _ => {}
        }
        self.config = Arc::new(
            loaded.unwrap_or_else(|_| self.config.with_current_code(&mut watch, &self.secrets)),
        );
        (self.error, self.watch) = (error, watch);
    }
}

/// Loads the configuration, and does so again until its files have held still. `previous` is the watch
/// of the configuration in force.
fn load_when_settled(
    file: &Path,
    previous: &FileWatch,
    now: UnixSeconds,
    secrets: &Secrets,
) -> Reloaded {
    let mut tries = 0;
    loop {
        let mut watch = FileWatch::default();
        let loaded = Config::load(file, now, &mut watch, secrets);
        tries += 1;
        // A process that started just after an edit reloads only to be sure that it missed no second
        // one. No editor is then at work, and no run should have to wait as if one were.
        let settle_time = if previous.shows_an_edit() { SETTLE_TIME } else { FILE_TIME_RESOLUTION };
        std::thread::sleep(
            settle_time.saturating_sub(watch.time_since_last_edit().unwrap_or(settle_time)),
        );
        if tries == SETTLE_TRIES || !watch.has_changed() {
            return Reloaded { config: loaded, watch };
        }
    }
}
