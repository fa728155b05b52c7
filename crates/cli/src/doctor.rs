//! `infill doctor`, which tries everything that the project names and changes none of it.

use infill_config::Config;
use infill_connectors::{Diagnosis, Finding, Health, diagnose_project};
use infill_engine::service::Service;
use infill_wire::{Result, words};
use serde_json::json;

use crate::context::variable;
use crate::{Context, Exit, show};

pub async fn doctor(context: &Context) -> Result<Exit> {
    let (file, secrets) = (context.config_file()?, &context.console.secrets);
    let of_configuration = |finding: Finding| Diagnosis {
        kind: "configuration",
        name: file.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        finding,
        assets: Vec::new(),
    };
    let config = context.load_config();
    let mut diagnoses: Vec<Diagnosis> = match &config {
        Ok(config) => findings_of(config).map(of_configuration).collect(),
        Err(error) => vec![of_configuration(Finding::of_error(&error.message, "correct that"))],
    };
    if let Ok(config) = &config {
        diagnoses.push(Service::diagnose_store(config, variable("INFILL_STORE").as_deref()).await);
        diagnoses.extend(diagnose_project(config, secrets).await);
    }
    for Diagnosis { name, finding, .. } in &mut diagnoses {
        for text in [name, &mut finding.detail].into_iter().chain(&mut finding.fix) {
            *text = secrets.mask(text).into_owned();
        }
    }
    let is_healthy = diagnoses.iter().all(|diagnosis| diagnosis.finding.state != Health::Failed);
    let result = json!({ "ok": is_healthy, "checks": diagnoses });
    context.console.result(&result, |_| show::diagnoses(&diagnoses));
    Ok(match config {
        Err(_) => Exit::BadInput,
        Ok(_) if is_healthy => Exit::Done,
        Ok(_) => Exit::Fault,
    })
}

fn findings_of(config: &Config) -> impl Iterator<Item = Finding> {
    let assets = words::count(config.project.specs.len() as u64, "asset");
    let warnings = config.warnings.iter().map(|warning| Finding {
        state: Health::Warning,
        ..Finding::of_error(warning, "check that this is what you meant")
    });
    std::iter::once(Finding::ok(format!("it is valid, with {assets}"))).chain(warnings)
}
