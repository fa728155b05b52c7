//! Tries each outside system that a project names, for `infill doctor`. Nothing is built or written.
//!
//! Each connector's folder has a `diagnose.rs` that knows how to try its system. This file finds the
//! distinct systems, so that a database which a hundred assets share is tried once.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use infill_config::{Config, Secrets};
use infill_core::catalog::{AssetSpec, Builder, Database, ScanMethod, Target};
use infill_wire::{spelled_enum, words};
use serde::Serialize;

use crate::{airflow, command, dbt, files, http, kubernetes, sql};

/// No system gets longer than this, so that one which hangs does not hide the others.
const TIMEOUT: Duration = Duration::from_secs(120);
const TRIED_AT_ONCE: usize = 8;

spelled_enum! {
    /// `Warning` means that the project can run, but probably not as its author expects.
    Health { Ok = "ok", Warning = "warning", Failed = "failed" }
}

/// What was seen of one thing that the project names.
#[derive(Serialize)]
pub struct Diagnosis {
    /// What sort of thing it is, such as `database`.
    pub kind: &'static str,
    pub name: String,
    #[serde(flatten)]
    pub finding: Finding,
    /// The assets that use it.
    pub assets: Vec<String>,
}

#[derive(Serialize)]
pub struct Finding {
    pub state: Health,
    pub detail: String,
    /// What to do about it. Every finding but a healthy one has this.
    pub fix: Option<String>,
}

impl Finding {
    pub fn ok(detail: impl Into<String>) -> Self {
        Self { state: Health::Ok, detail: detail.into(), fix: None }
    }

    pub fn warning(detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { state: Health::Warning, detail: detail.into(), fix: Some(fix.into()) }
    }

    pub fn failed(detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { state: Health::Failed, detail: detail.into(), fix: Some(fix.into()) }
    }

    /// Takes apart one of infill's own errors, which end with their fix after a semicolon. `usual_fix`
    /// is for one that only passes on what another program said.
    pub fn of_error(message: &str, usual_fix: &str) -> Self {
        let ends_with_fix = |(_, end): &(&str, &str)| {
            !end.contains('\n') && end.matches('(').count() == end.matches(')').count()
        };
        let (detail, fix) =
            message.rsplit_once("; ").filter(ends_with_fix).unwrap_or((message, usual_fix));
        Self::failed(detail, fix)
    }
}

/// A trial that has not been started, with the assets that it is for.
struct Trial<'a> {
    kind: &'static str,
    name: String,
    assets: Vec<String>,
    run: LocalBoxFuture<'a, Finding>,
}

#[derive(Default)]
struct Trials<'a> {
    in_order: Vec<Trial<'a>>,
    index_by_identity: BTreeMap<String, usize>,
}

/// Returns a diagnosis of each distinct thing, with those of one kind together.
pub async fn diagnose_project(config: &Config, secrets: &Secrets) -> Vec<Diagnosis> {
    let mut trials = Trials::default();
    for spec in &config.project.specs {
        trials.add_programs(spec);
        trials.add_builder(spec, secrets);
        trials.add_scan(spec, secrets);
    }
    for webhook in &config.webhooks {
        let (name, origin) = (webhook.name.clone(), webhook.url.origin().ascii_serialization());
        trials.add("webhook", name, "", None, http::diagnose_service(origin));
    }
    trials.in_order.sort_by_key(|trial| trial.kind);
    stream::iter(trials.in_order).map(Trial::finish).buffered(TRIED_AT_ONCE).collect().await
}

impl Trial<'_> {
    async fn finish(self) -> Diagnosis {
        let finding = tokio::time::timeout(TIMEOUT, self.run).await.unwrap_or_else(|_| {
            Finding::failed(
                format!("it gave no answer within {}", words::duration(TIMEOUT.as_secs_f64())),
                "check that it is running, and that no firewall is in the way",
            )
        });
        Diagnosis { kind: self.kind, name: self.name, finding, assets: self.assets }
    }
}

impl<'a> Trials<'a> {
    /// `settings` tells apart two uses of one name that could end differently, as with two passwords.
    fn add(
        &mut self,
        kind: &'static str,
        name: String,
        settings: &str,
        spec: Option<&AssetSpec>,
        run: impl Future<Output = Finding> + 'a,
    ) {
        let identity = format!("{kind}\n{name}\n{settings}");
        let index = *self.index_by_identity.entry(identity).or_insert_with(|| {
            self.in_order.push(Trial { kind, name, assets: Vec::new(), run: run.boxed_local() });
            self.in_order.len() - 1
        });
        let assets = &mut self.in_order[index].assets;
        let asset = spec.map(|spec| &spec.name).filter(|name| assets.last() != Some(name));
        assets.extend(asset.cloned());
    }

    fn add_programs(&mut self, spec: &'a AssetSpec) {
        for command in command::local_commands(spec) {
            let Some(program) = command.program() else { continue };
            let settings = format!("{:?}", (&spec.dir, spec.env.get("PATH"), command.is_shell));
            let run = async move { command::diagnose_program(spec, command) };
            self.add("program", program.to_owned(), &settings, Some(spec), run);
        }
    }

    fn add_builder(&mut self, spec: &'a AssetSpec, secrets: &'a Secrets) {
        match &spec.builder {
            Some(Builder::Sql(file)) => {
                self.add_database(spec, &file.database, true, secrets);
                if let (Some(Target::Table { name, .. }), Database::Postgres(url)) =
                    (spec.target(), &file.database)
                {
                    let run = sql::diagnose_table(spec, &file.database, secrets);
                    self.add(
                        "table",
                        name.clone(),
                        &format!("{url} {}", spec.name),
                        Some(spec),
                        run,
                    );
                }
            }
            Some(Builder::Dbt(model)) => {
                let name = model.project.settings["name"].as_str().unwrap_or_default().to_owned();
                let run = dbt::diagnose_project(spec, &model.project, secrets);
                self.add("dbt", name, "", Some(spec), run);
            }
            Some(Builder::Airflow(dag)) => {
                let settings = format!("{:?}", (&dag.url, &dag.login, &dag.token));
                let run = airflow::diagnose_dag(dag, secrets);
                self.add("airflow", dag.dag.clone(), &settings, Some(spec), run);
            }
            Some(Builder::Kubernetes(job)) => {
                let name = job.namespace.clone().unwrap_or_else(|| "default namespace".to_owned());
                let run = kubernetes::diagnose_cluster(job);
                self.add("cluster", name, &job.template.to_string(), Some(spec), run);
            }
            Some(Builder::Http(service)) => {
                let requests =
                    [Some(&service.trigger), service.poll.as_ref(), service.cancel.as_ref()];
                for url in requests.into_iter().flatten().filter_map(|request| request.url.as_ref())
                {
                    let Some(origin) = http::fixed_origin(url) else { continue };
                    let run = http::diagnose_service(origin.clone());
                    self.add("service", origin, "", Some(spec), run);
                }
            }
            Some(Builder::Command(_) | Builder::Pipes(_)) | None => {}
        }
    }

    fn add_scan(&mut self, spec: &'a AssetSpec, secrets: &'a Secrets) {
        match spec.scan.as_ref().map(|scan| &scan.method) {
            Some(ScanMethod::Sql { database, .. }) if spec.database() != Some(database) => {
                self.add_database(spec, database, false, secrets)
            }
            Some(ScanMethod::Objects { bucket, template }) => {
                let prefix = files::fixed_start(template);
                let run = files::diagnose_bucket(bucket, prefix);
                self.add("bucket", format!("{bucket}/{prefix}"), "", Some(spec), run);
            }
            Some(ScanMethod::Path { dir, template, .. }) => {
                let root = files::root_folder(template);
                let run = async move { files::diagnose_folder(&dir.join(root), spec.is_source()) };
                let name = if root.is_empty() { "." } else { root }.to_owned();
                self.add("folder", name, &format!("{dir:?} {}", spec.is_source()), Some(spec), run);
            }
            _ => {}
        }
    }

    fn add_database(
        &mut self,
        spec: &AssetSpec,
        database: &'a Database,
        is_written: bool,
        secrets: &'a Secrets,
    ) {
        let run = sql::diagnose_database(database, is_written, secrets);
        let settings = format!("{database:?} {is_written}");
        self.add("database", sql::database_name(database), &settings, Some(spec), run);
    }
}
