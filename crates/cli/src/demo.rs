//! The `demo` command. It serves the weather example, after building part of it with real runs so that
//! every status shows.

use std::path::Path;

use infill_core::schedule::Actor;
use infill_engine::service::Service;
use infill_engine::{WorkerOptions, WorkerOrder};
use infill_wire::{BackfillFilter, Error, LaunchResult, Request, Result, Tuning};

use super::args::DemoArgs;
use super::{CONFIG_FILE, Context, Exit, serve};

macro_rules! example_files {
    ($($name:literal),*) => {
        [$(($name, include_bytes!(concat!("../weather-example/", $name)))),*]
    };
}

/// The configuration is written last, so that a folder which has it has all the other files too.
const FILES: [(&str, &[u8]); 9] = example_files![
    "README.md",
    "readings.csv",
    "publish.sh",
    "hourly_readings.sh",
    "daily_weather.sh",
    "weekly_trend.sh",
    "rain_to_date.sh",
    "monthly_report.sh",
    "infill.toml"
];

struct DemoBackfill {
    name: &'static str,
    assets: &'static str,
    partitions: &'static str,
    rebuilds: bool,
    /// A restatement with this parameter turned on, which is left staged.
    stages: Option<&'static str>,
}

/// The first fails on a day whose readings hold an impossible wind speed, and the second leaves its
/// dependants stale. The third waits for a review.
const FIRST_BACKFILLS: [DemoBackfill; 3] = [
    DemoBackfill {
        name: "First half of 2013",
        assets: "*",
        partitions: "2013-01..2013-06",
        rebuilds: false,
        stages: None,
    },
    DemoBackfill {
        name: "Reload early April",
        assets: "hourly_readings",
        partitions: "2013-04-01..2013-04-14",
        rebuilds: true,
        stages: None,
    },
    DemoBackfill {
        name: "Correct January's rain for wind",
        assets: "tag:daily tag:report",
        partitions: "2013-01",
        rebuilds: true,
        stages: Some("wind_correction"),
    },
];

pub async fn demo(context: &Context, args: DemoArgs) -> Result<Exit> {
    let listener = serve::bind(&args.serve.listen).await?;
    unpack(&args.dir)?;
    // The demo ignores INFILL_STORE, so that it can never write to a real project's store.
    let service = Service::open(
        &args.dir.join(CONFIG_FILE),
        None,
        context.pinned_now,
        &context.console.secrets,
    )
    .await?;
    serve::check_access(&service, &listener).await?;
    let author = Actor { name: "demo".into(), ..context.user.clone() };
    let stored = service.backfills(&BackfillFilter::default()).await?.len();
    if stored < FIRST_BACKFILLS.len() {
        context
            .console
            .tell(format!("Building part of the weather example in {} …", args.dir.display()));
    }
    for DemoBackfill { name, assets, partitions, rebuilds, stages } in
        FIRST_BACKFILLS.into_iter().skip(stored)
    {
        let tuning = Tuning { name: Some(name.to_owned()), ..Tuning::default() };
        let request = Request {
            assets: vec![assets.to_owned()],
            partitions: partitions.to_owned(),
            all: rebuilds,
            stage: stages.is_some(),
            batch: stages.map(|_| 31),
            params: stages.map(|param| (param.to_owned(), "on".to_owned())).into_iter().collect(),
            tuning,
            ..Request::default()
        };
        if let LaunchResult::Launched(_) = service.launch(&request, &author).await? {
            let (_orders, keep_working) = tokio::sync::watch::channel(WorkerOrder::Work);
            let options = WorkerOptions { slots: 8, until_idle: true, ..WorkerOptions::default() };
            service.while_following_changes(service.run_worker(options, keep_working)).await?;
        }
    }
    let exit = serve::serve_on(context, &service, listener, args.serve.slots).await;
    service.close().await;
    exit
}

/// Writes the example's files. A demo that is there already is used as it is, with any edits, and a
/// folder that has other files of the same names is refused.
fn unpack(dir: &Path) -> Result<()> {
    if FILES.iter().all(|(name, _)| dir.join(name).exists()) {
        return Ok(());
    }
    let is_foreign = |(name, bytes): &&(&str, &[u8])| {
        std::fs::read(dir.join(name)).is_ok_and(|found| found != *bytes)
    };
    if let Some((name, _)) = FILES.iter().find(is_foreign) {
        return Err(Error::invalid(format!(
            "{} has a {name} of its own; give the demo a new folder",
            dir.display()
        )));
    }
    let write = || {
        std::fs::create_dir_all(dir)?;
        FILES.iter().try_for_each(|(name, bytes)| std::fs::write(dir.join(name), bytes))
    };
    write().map_err(|error| {
        Error::invalid(format!(
            "cannot unpack the demo in {}: {error}; name another folder",
            dir.display()
        ))
    })
}
