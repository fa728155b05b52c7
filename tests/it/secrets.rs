//! Environment variables in the configuration, and secrets that must never be stored or shown.

use crate::support::*;

/// It holds a quote and a template, which JSON would escape and a template engine would expand.
const KEY: &str = "s3cr3t\"{{key}}";
const PASSWORD: &str = "hunter2hunter2";

/// A project whose environment holds a secret by its name, a password inside a URL, and shell code.
fn with_secrets(assets: &str) -> Project {
    let mut project = Project::new(format!("project.secrets = ['*_KEY']\n{assets}"));
    project.env.extend([
        ("API_KEY", KEY.to_owned()),
        ("DSN", format!("postgres://etl:{PASSWORD}@db/x")),
        ("WHO", "$(id)".to_owned()),
    ]);
    project
}

#[test]
fn variables_are_read_as_text_and_never_spliced_into_shell_code() {
    let mut project = with_secrets(
        r#"[assets.a]
        env = { BOTH = "${API_KEY} {{ asset }} ${ABSENT:-fallback} $${WHO}" }
        command = ["sh", "-c", 'printf "%s|" "${BOTH}" "$0" "${WHO}" > got', "${WHO}"]"#,
    );
    project.json("run a");
    assert_eq!(project.read("got"), format!("{KEY} a fallback ${{WHO}}|$(id)|$(id)|"));
    project.env.push(("WHO", "rotated".to_owned()));
    assert_eq!(project.grid("a"), "#");
    project.env.retain(|(name, _)| *name != "WHO");
    assert_says(
        project.refuses("status"),
        "infill.toml:4: `command` reads ${WHO}, which is not set",
    );
}

#[test]
fn no_secret_reaches_the_store_a_log_or_an_error() {
    let project = with_secrets(
        r#"[assets.a]
        partitions.keys = ["ok", "bad"]
        env = { DB = "${DSN}", OWN_KEY = "written-in-the-file" }
        command = "sh leak.sh"
        [assets.b]
        partitions.keys_from = ["sh", "-c", 'echo "$0 $1" >&2; exit 1', "${API_KEY}", "${DSN}"]"#,
    );
    // The first line prints the key in two pieces with a pause between, so that the worker is
    // likely to read them apart. The key must be masked either way.
    project.write(
        "leak.sh",
        format!(
            r#"printf %s "$API_KEY" | cut -c-4 | tr -d '\n'; sleep 0.05; printf '%s\n' "$API_KEY" | cut -c5-
            echo "{{\"metadata\": {{\"dsn\": [\"$DB\"]}}, \"data_version\": \"$OWN_KEY\"}}" > "$INFILL_OUTPUT"
            echo "ftp://other:unheard-of@host and {PASSWORD} alone"
            [ "$INFILL_KEY" = ok ] || {{ echo "$DB $API_KEY" >> "$INFILL_OUTPUT"; printf %s "$OWN_KEY"; exit 1; }}"#
        ),
    );
    let mut everything = String::new();
    for args in [
        "run a --concurrency 1 --log-format json",
        "logs 1",
        "logs 2",
        "why a ok --json",
        "why a bad",
        "keys --refresh",
        "activity",
    ] {
        let finished = project.run(args);
        everything += &(finished.stdout + &finished.stderr);
    }
    assert_says(&everything, "***\nftp://other:***@host and *** alone\n");
    assert_says(&everything, "postgres://etl:***@db/x");
    everything += &project.stored();
    for secret in ["s3cr", "{{key}}", PASSWORD, "unheard-of", "written-in-the-file"] {
        assert!(!everything.contains(secret), "{secret}");
    }
}

#[test]
fn a_secret_is_refused_wherever_it_would_have_to_be_kept() {
    let project = with_secrets(&daily("a", 1, "params.p = 'x'"));
    let mut refusals = vec![
        project.refuses(&format!("launch a --param p={KEY}")),
        project.refuses(&format!("launch a --param p=db://u:{PASSWORD}@h")),
        project.refuses(&format!("launch a --name {KEY}")),
    ];
    for line in [
        "params.p = '${API_KEY}'",
        "description = '${DSN}'",
        "env.PASSWORD = 'hunter2hunter2",
        "timeout = 'db://u:hunter2hunter2@h'",
    ] {
        refusals.push(with_secrets(&daily("a", 1, line)).refuses("check"));
    }
    assert_says(&refusals[3], "infill.toml:5: `p` would store or show the secret API_KEY");
    assert!(
        refusals.iter().all(|refusal| !refusal.contains("s3cr") && !refusal.contains(PASSWORD)),
        "{refusals:?}"
    );
}
