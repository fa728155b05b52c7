//! Every configuration key, as one list for each table. The reader accepts only these, and the JSON
//! Schema for editors is made from them. A test checks that `docs/configuration.md` has each one.

use serde_json::{Map, Value, json};

use self::ValueKind::*;

/// One key that a table may hold.
#[derive(Clone, Copy)]
pub struct Key {
    pub name: &'static str,
    kind: ValueKind,
    /// The description that an editor shows.
    help: &'static str,
}

/// The shape of a key's value. It only informs editors: the code that reads the key checks the
/// value.
#[derive(Clone, Copy)]
enum ValueKind {
    Text,
    /// A string, or a number, date or boolean without quotes.
    Scalar,
    Flag,
    Integer,
    AtLeast(u32),
    Amount,
    Command,
    Offsets,
    /// Any value.
    Json,
    OneOf(&'static [&'static str]),
    List(&'static ValueKind),
    /// A value of the given kind, or a list of them.
    OneOrMore(&'static ValueKind),
    Table(&'static [Key]),
    /// A table whose keys the user chooses.
    Named(&'static ValueKind),
    /// An asset's name, or a table with the keys of [`DEPENDENCY`].
    Dependency,
    /// A value of the given kind, or a table with these keys.
    OrTable(&'static ValueKind, &'static [Key]),
    /// A value of either kind.
    Either(&'static ValueKind, &'static ValueKind),
    /// A table with the keys of [`default_keys`].
    Defaults,
}

const fn key(name: &'static str, kind: ValueKind, help: &'static str) -> Key {
    Key { name, kind, help }
}

const POOLS: Key = key(
    "pools",
    Named(&AtLeast(1)),
    "Runs at once in each pool, across all backfills and workers.",
);
const CALENDARS: Key =
    key("calendars", Named(&Table(CALENDAR)), "The days that assets have, by name.");
const ASSETS: Key = key("assets", Named(&Table(ASSET)), "The assets, by name.");

/// The top level of `infill.toml`.
pub const ROOT: &[Key] = &[
    key("project", Table(PROJECT), "Settings for the whole project."),
    key("include", List(&Text), "Globs of further files that declare assets, pools and calendars."),
    key("defaults", Defaults, "Values for the keys that an asset leaves out."),
    POOLS,
    CALENDARS,
    ASSETS,
    key("dbt", OrTable(&Text, DBT), "A dbt project, whose models become assets."),
    key("airflow", Table(AIRFLOW), "Values for the keys that an asset's `airflow` leaves out."),
    key("server", Table(SERVER), "How the server is reached."),
    key("webhooks", Named(&Table(WEBHOOK)), "Whom to tell when a backfill ends or pauses itself."),
];

/// The top level of an included file.
pub const INCLUDED: &[Key] = &[POOLS, CALENDARS, ASSETS];

pub const CALENDAR: &[Key] = &[
    key("days", List(&Text), "The days of the week that it has. The default is all seven."),
    key("except", List(&Scalar), "The dates that it lacks, such as holidays."),
    key("except_from", OneOrMore(&Text), "A file with more such dates, one on each line."),
    key("also", List(&Scalar), "The dates that it has all the same."),
];

pub const PROJECT: &[Key] = &[
    key(
        "name",
        Text,
        "Shown in the dashboard, and kept by the store so that no other project uses it.",
    ),
    key("timezone", Text, "The IANA zone of every asset that names none. The default is UTC."),
    key(
        "store",
        Text,
        "A SQLite file or a postgres:// URL. The default is .infill/store.db; INFILL_STORE overrides it.",
    ),
    key("keep_undo", Text, "How long a published backfill can be undone. The default is \"7d\"."),
    key(
        "secrets",
        List(&Text),
        "Names or globs of environment variables whose values are never stored or shown.",
    ),
];

pub const SERVER: &[Key] = &[
    key("url", Text, "The address that people use, such as https://infill.example.com."),
    key("hosts", List(&Text), "Further names that the server answers to."),
    key(
        "trusted_proxies",
        List(&Text),
        "Addresses or networks whose forwarding headers are believed.",
    ),
    key("sso", Table(SSO), "Sign-in by an authenticating proxy's headers."),
];

pub const SSO: &[Key] = &[
    key("user_header", Text, "The header that names the user."),
    key("groups_header", Text, "The header that lists their groups, with commas between."),
    key("operators", List(&Text), "Users, globs or group:NAME."),
    key("viewers", List(&Text), "Likewise. The default is everyone whom the proxy lets in."),
];

pub const WEBHOOK: &[Key] = &[
    key("url", Text, "Where to post. An empty one turns the webhook off."),
    key("format", OneOf(&["json", "slack"]), "The default is json."),
    key("secret", Text, "Signs each delivery with HMAC-SHA256."),
    key(
        "on",
        List(&OneOf(&[
            "succeeded",
            "failed",
            "cancelled",
            "paused",
            "staged",
            "published",
            "undone",
        ])),
        "The default is the first four.",
    ),
];

pub const PARAM: &[Key] = &[
    key("default", Scalar, "Its value in a backfill that sets none."),
    key("description", Text, "Shown in the launch form."),
    key(
        "type",
        OneOf(&["string", "integer", "number", "boolean", "date"]),
        "The default is string.",
    ),
    key("choices", List(&Scalar), "The only values that it may take."),
    key("pattern", Text, "A regular expression that the whole value must match."),
    key("min", Scalar, "The lowest number allowed."),
    key("max", Scalar, "The highest number allowed."),
];

pub const ASSET: &[Key] = &[
    key("description", Text, "Shown in the dashboard."),
    key("was", OneOrMore(&Text), "Its earlier name, or names, whose history it takes over."),
    key("depends_on", List(&Dependency), "The assets that it reads."),
    key("tags", List(&Text), "Chosen with tag:NAME."),
    key("partitions", Table(PARTITIONS), "Its time and key axes. Leave it out for one partition."),
    key(
        "final_after",
        Text,
        "How long after its window ends a partition is no longer rebuilt, such as \"3d\".",
    ),
    key(
        "command",
        Command,
        "Builds it. A string runs under sh -c, an array with no shell. With no way to build, it is a source.",
    ),
    key("kubernetes", Table(KUBERNETES), "Builds it in a Kubernetes Job, in place of `command`."),
    key("pipes", OrTable(&Flag, PIPES), "Its `command` is a script written for Dagster Pipes."),
    key("sql", Text, "Builds it with this file of statements, in one transaction."),
    key("database", Text, "For `sql` and a scan's `query`: a postgres:// URL or a SQLite file."),
    key("dbt", OrTable(&Text, DBT_MODEL), "The dbt model that it is, if that has another name."),
    key("airflow", OrTable(&Text, AIRFLOW), "Builds each partition with a run of this DAG."),
    key("http", OrTable(&Text, HTTP), "Builds it with a request to this URL."),
    key("scan", OrTable(&Text, SCAN), "Finds the partitions that are there already."),
    key("dataset", OrTable(&Text, DATASET), "The OpenLineage output that it is."),
    key("writes", Table(WRITES), "Where its data lies, which lets a backfill of it be staged."),
    key("check", Command, "Runs for each built partition, which fails unless this exits 0."),
    key(
        "code_files",
        List(&Text),
        "Files, folders or globs hashed with the command into the code version.",
    ),
    key("version", Scalar, "The code version, in place of the hash."),
    key("env", Named(&Scalar), "Further environment variables. As written, they count as code."),
    key(
        "params",
        Named(&OrTable(&Scalar, PARAM)),
        "Parameters that a backfill may set, with their defaults.",
    ),
    key("batch", AtLeast(1), "The most partitions in one run. The default is 1."),
    key("pool", Text, "The pool that its runs count against."),
    key("concurrency", AtLeast(1), "The most runs of it at once, across all backfills."),
    key("first_run_alone", Flag, "One run at a time until the current code has built a partition."),
    key("timeout", Text, "Fails a run that takes longer, such as \"90s\"."),
    key("grace", Text, "The time from SIGTERM to SIGKILL. The default is \"10s\"."),
    key("retries", AtLeast(0), "Further attempts after a failure. The default is 0."),
    key(
        "retry_delay",
        Text,
        "The wait before the first retry, which then doubles. The default is \"1s\".",
    ),
    key("cost_per_hour", Amount, "Prices the runs that report no cost."),
];

pub const PARTITIONS: &[Key] = &[
    key(
        "every",
        Text,
        "hour, day, week, month, quarter, year, or a length such as \"15m\" or \"2w\".",
    ),
    key(
        "boundaries",
        List(&Scalar),
        "The dates between partitions, in place of `every` and `start`.",
    ),
    key("cron", Text, "A five-field pattern whose matches are the boundaries."),
    key("start", Scalar, "The first partition starts on the first boundary at or after this."),
    key("end", Scalar, "No partition ends after this."),
    key("timezone", Text, "An IANA zone. The default is the project's."),
    key("week_starts", Text, "The first day of a week. The default is monday."),
    key(
        "end_offset",
        Integer,
        "Partitions that exist beyond the last closed one; negative holds some back.",
    ),
    key("calendar", Text, "The calendar whose days it has. Other days do not exist."),
    key(
        "keep",
        Text,
        "How long after its window ends a partition ceases to exist, such as \"90d\".",
    ),
    key(
        "keys",
        Either(&KEYS, &Named(&KEYS)),
        "The keys, or the values of each of up to four named axes.",
    ),
    key(
        "keys_from",
        OrTable(&Command, KEYS_FROM),
        "A command that prints the keys, one on each line.",
    ),
];

const KEYS: ValueKind = List(&OrTable(&Scalar, KEY));

pub const KEY: &[Key] = &[
    key("key", Scalar, "The key."),
    key("start", Scalar, "It has no partition that ends by this."),
    key("end", Scalar, "It has no partition that starts at or after this."),
];

pub const KEYS_FROM: &[Key] = &[
    key("command", Command, "Prints a row for each key, with tabs between the columns."),
    key("columns", List(&Text), "`key` or the names of axes, and any of `start` and `end`."),
];

pub const KUBERNETES: &[Key] = &[
    key("image", Text, "The container's image, in place of the template's."),
    key("command", Command, "The container's command, in place of the image's or the template's."),
    key("template", Text, "A YAML or JSON file with a Pod, whose first container does the run."),
    key("namespace", Text, "The default is that of the worker's kubeconfig or service account."),
];

pub const PIPES: &[Key] = &[
    key("asset_key", Text, "The asset key that the script knows. The default is the asset's name."),
    key("key_format", Text, "The strftime format of its partition keys. The default is Dagster's."),
    key(
        "dimensions",
        Table(PIPES_DIMENSIONS),
        "Dagster's names for the two axes, by which it orders them.",
    ),
];

pub const PIPES_DIMENSIONS: &[Key] = &[
    key("time", Text, "The name of the time dimension."),
    key("key", Text, "The name of the other dimension."),
];

const SCAN_TIMEOUT: Key = key("timeout", Text, "The default is \"10m\".");

pub const SCAN: &[Key] = &[
    key(
        "path",
        Text,
        "A template of each partition's files, here or at s3://, gs:// or az://. It may hold wildcards.",
    ),
    key("content", Flag, "Fingerprints files by their bytes, in place of their sizes and times."),
    key("query", Text, "SQL that gives a row for each partition: its key, then its fingerprint."),
    key("database", Text, "For `query`. The default is the asset's."),
    key("command", Command, "Prints such rows, with tabs between the columns."),
    key("dag_runs", Flag, "Records the past and present runs of the asset's Airflow DAG."),
    key("every", Text, "How often `infill serve` repeats it."),
    SCAN_TIMEOUT,
];

pub const DATASET: &[Key] = &[
    key("name", Text, "The output's name. For an asset with keys, it holds {{ key }}."),
    key("namespace", Text, "The output's namespace. The default is any."),
    key(
        "picks",
        OneOf(&["window", "start", "previous"]),
        "The partitions that a run's nominal time stands for: those in its window, the one at its start, or the one before.",
    ),
];

pub const WRITES: &[Key] = &[
    key("table", Text, "The table that its `sql` writes, with its schema if the SQL names that."),
    key("time", Text, "The column that places a row in time."),
    key(
        "key",
        Either(&Text, &Named(&Text)),
        "The column that holds a row's key, or one for each named axis.",
    ),
    key("unique", OneOrMore(&Text), "The columns that identify a row, by which a diff pairs rows."),
    key("timezone", Text, "The zone of a time column that has none."),
    key("path", Text, "A template of the file or folder of each partition, under $INFILL_ROOT."),
    key(
        "prepare",
        Command,
        "For any other system: makes a place called $INFILL_STAGE to build in.",
    ),
    key("compare", Command, "Says how the partitions of a staged run differ from the live ones."),
    key("publish", Command, "Makes the staged partitions live, and keeps what they replace."),
    key("undo", Command, "Puts the replaced partitions back."),
    key("discard", Command, "Removes all that the stage holds."),
];

pub const DBT_SCAN: &[Key] = &[
    key("sources", Flag, "Also scans the sources, and notices when their rows change."),
    SCAN_TIMEOUT,
];

pub const DBT: &[Key] = &[
    key("dir", Text, "The folder that holds dbt_project.yml."),
    key("command", Command, "The dbt program, or an array that ends with it. The default is dbt."),
    key("profiles_dir", Text, "The default is dbt's own: DBT_PROFILES_DIR, `dir`, then ~/.dbt."),
    key("target", Text, "The profile's target."),
    key("vars", Named(&Json), "Passed to every call with --vars."),
    key(
        "scan",
        OrTable(&Flag, DBT_SCAN),
        "`infill scan` asks the warehouse what there is of each model.",
    ),
    key("tests", Flag, "Runs each model's tests after it is built. An error fails its partitions."),
    key("stage_target", Text, "A target with another schema, in which staged backfills build."),
    key("stage_hooks", Flag, "Declares the project's hooks safe to run in a stage."),
    key("share_calls", Flag, "Builds several models in one call of dbt. The default is true."),
];

pub const DBT_MODEL: &[Key] = &[
    key("model", Text, "The model's name. The default is the asset's."),
    key("vars", Named(&Scalar), "Templates that each run passes with --vars."),
    key("tests", Flag, "Runs its tests after it is built. The default is that of [dbt]."),
    key("takes_late_rows", Flag, "Declares that an incremental run picks up rows of any age."),
];

const POLL_EVERY: Key =
    key("poll_every", Text, "The time between two looks. The default is \"5s\".");
const REQUEST_TIMEOUT: Key = key("request_timeout", Text, "How long to wait for one answer.");
const TRIES: Key =
    key("tries", AtLeast(1), "How often to send a request that starts work. The default is 5.");

pub const AIRFLOW: &[Key] = &[
    key("dag", Text, "The DAG's id."),
    key("url", Text, "The address of Airflow's API server."),
    key("username", Text, "With `password`, gets tokens from /auth/token."),
    key("password", Text, "That user's password."),
    key("token", Text, "A bearer token, in place of those two."),
    key("conf", Named(&Json), "Added to each DAG run's conf. Its strings are templates."),
    key(
        "logical_date",
        OneOf(&["start", "end"]),
        "Which end of a partition is the logical date of the DAG run that builds it. The default is start.",
    ),
    key(
        "when_skipped",
        OneOf(&["fail", "empty"]),
        "What becomes of a partition whose DAG run skipped all its work. The default is fail.",
    ),
    key(
        "may_fail",
        List(&Text),
        "The tasks whose failure does not fail the partition, if the DAG run succeeds.",
    ),
    POLL_EVERY,
    REQUEST_TIMEOUT,
    TRIES,
];

const URL: Key = key("url", Text, "A template, whose values are percent-encoded.");
const METHOD: Key = key("method", Text, "The default is POST, and GET for `poll`.");
const JSON: Key = key("json", Json, "The body. Its strings are templates.");

pub const HTTP_REQUEST: &[Key] = &[URL, METHOD, JSON];

pub const HTTP: &[Key] = &[
    URL,
    METHOD,
    JSON,
    key("headers", Named(&Scalar), "Templates, sent with every request."),
    key("idempotency_header", Text, "Carries the run's key. The default is Idempotency-Key."),
    key("poll", OrTable(&Text, HTTP_REQUEST), "The request that asks how the work is going."),
    key("cancel", OrTable(&Text, HTTP_REQUEST), "The request that stops it."),
    key(
        "status",
        Text,
        "A JSON pointer to the work's state in a reply. With `poll` the default is /status.",
    ),
    key("running", List(&Scalar), "The states that mean that it goes on."),
    key("succeeded", List(&Scalar), "The states that mean success."),
    key("failed", List(&Scalar), "The states that mean failure."),
    key("error", Text, "A JSON pointer to the reason for a failure."),
    key(
        "results",
        Text,
        "A JSON pointer to an object like a line of $INFILL_OUTPUT, or to a list of them.",
    ),
    POLL_EVERY,
    REQUEST_TIMEOUT,
    TRIES,
];

const UNITS: &[&str] = &["hour", "day", "week", "month", "quarter", "year"];

pub const DEPENDENCY: &[Key] = &[
    key("asset", Text, "The asset that is read."),
    key(
        "offsets",
        Offsets,
        "The first and last partition, relative to this one, whose window is read.",
    ),
    key("unit", OneOf(UNITS), "What `offsets` count, from the one in which this partition starts."),
    key("to_date", OneOf(UNITS), "Reads from the start of this unit to the partition's end."),
    key(
        "keys",
        Either(&OneOf(&["same", "all"]), &Named(&OneOrMore(&Scalar))),
        "Whether a key reads the same key, all of them, or the keys and globs listed for it.",
    ),
    key(
        "last",
        AtLeast(1),
        "For an asset without time: how many of the latest time partitions it reads.",
    ),
    key("stales", Flag, "With false, a change to the input never makes this asset stale."),
];

/// The keys of `[defaults]`: those of an asset, except the ones that make sense for only one asset.
pub fn default_keys() -> Vec<Key> {
    ASSET
        .iter()
        .filter(|key| {
            !matches!(key.name, "description" | "was" | "depends_on" | "dbt" | "dataset" | "writes")
        })
        .copied()
        .collect()
}

/// The JSON Schema of `infill.toml`, with which editors complete and check it.
pub fn json_schema() -> Value {
    let mut schema = table_schema(ROOT);
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema["title"] = json!("infill.toml");
    schema
}

fn table_schema(keys: &[Key]) -> Value {
    let property = |key: &Key| {
        let mut schema = schema(key.kind);
        schema["description"] = json!(key.help);
        (key.name.to_owned(), schema)
    };
    let properties: Map<String, Value> = keys.iter().map(property).collect();
    json!({ "type": "object", "properties": properties, "additionalProperties": false })
}

fn schema(kind: ValueKind) -> Value {
    match kind {
        Text => json!({ "type": "string" }),
        Scalar => json!({ "type": ["string", "number", "boolean"] }),
        Flag => json!({ "type": "boolean" }),
        Integer => json!({ "type": "integer" }),
        AtLeast(least) => json!({ "type": "integer", "minimum": least }),
        Amount => json!({ "type": "number", "minimum": 0 }),
        Command => json!({ "type": ["string", "array"], "items": schema(Scalar), "minItems": 1 }),
        Offsets => {
            json!({ "type": "array", "items": schema(Integer), "minItems": 2, "maxItems": 2 })
        }
        Json => json!({}),
        OneOf(choices) => json!({ "enum": choices }),
        List(item) => json!({ "type": "array", "items": schema(*item) }),
        OneOrMore(item) => json!({ "anyOf": [schema(*item), schema(List(item))] }),
        Table(keys) => table_schema(keys),
        Named(value) => json!({ "type": "object", "additionalProperties": schema(*value) }),
        Dependency => {
            let mut table = table_schema(DEPENDENCY);
            table["required"] = json!(["asset"]);
            json!({ "anyOf": [schema(Text), table] })
        }
        OrTable(plain, keys) => json!({ "anyOf": [schema(*plain), table_schema(keys)] }),
        Either(one, other) => json!({ "anyOf": [schema(*one), schema(*other)] }),
        Defaults => table_schema(&default_keys()),
    }
}
