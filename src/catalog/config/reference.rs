//! Every configuration key. The reader accepts these alone, and the JSON Schema is made from them.

use serde_json::{Map, Value, json};

use self::Kind::*;

#[derive(Clone, Copy)]
pub struct Key {
    pub name: &'static str,
    kind: Kind,
    help: &'static str,
}

#[derive(Clone, Copy)]
enum Kind {
    Text,
    /// A string, or a number, date or boolean without quotes.
    Scalar,
    Flag,
    Integer,
    AtLeast(u32),
    Amount,
    Command,
    Offsets,
    OneOf(&'static [&'static str]),
    List(&'static Kind),
    Table(&'static [Key]),
    /// A table whose keys the user chooses.
    Named(&'static Kind),
    Dependency,
    /// The first, or a table with these keys.
    OrTable(&'static Kind, &'static [Key]),
    Defaults,
}

const fn key(name: &'static str, kind: Kind, help: &'static str) -> Key {
    Key { name, kind, help }
}

const POOLS: Key = key(
    "pools",
    Named(&AtLeast(1)),
    "Runs at once in each pool, across all backfills and workers.",
);
const ASSETS: Key = key("assets", Named(&Table(ASSET)), "The assets, by name.");

pub const ROOT: &[Key] = &[
    key("project", Table(PROJECT), "Settings for the whole project."),
    key("include", List(&Text), "Globs of further files that declare assets and pools."),
    key("defaults", Defaults, "Values for the keys that an asset leaves out."),
    POOLS,
    ASSETS,
    key("server", Table(SERVER), "How the server is reached."),
    key("webhooks", Named(&Table(WEBHOOK)), "Whom to tell when a backfill ends or pauses itself."),
];

pub const INCLUDED: &[Key] = &[POOLS, ASSETS];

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
        List(&OneOf(&["succeeded", "failed", "cancelled", "paused"])),
        "The default is all four.",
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
    key("depends_on", List(&Dependency), "The assets that it reads."),
    key("tags", List(&Text), "Chosen with tag:NAME."),
    key("partitions", Table(PARTITIONS), "Its time and key axes. Leave it out for one partition."),
    key(
        "command",
        Command,
        "Builds it. A string runs under sh -c, an array with no shell. Without one it is a source.",
    ),
    key("kubernetes", Table(KUBERNETES), "Builds it in a Kubernetes Job, in place of `command`."),
    key("check", Command, "Runs for each built partition, which fails unless this exits 0."),
    key(
        "code_files",
        List(&Text),
        "Files, folders or globs hashed with the command into the code version.",
    ),
    key("version", Scalar, "The code version, in place of the hash."),
    key("env", Named(&Scalar), "Further environment variables."),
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
    key("every", Text, "hour, day, week, month, year, or minutes such as \"15m\"."),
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
    key("keys", List(&Scalar), "The key axis."),
    key("keys_from", Command, "A command that prints the key axis, one key a line."),
];

pub const KUBERNETES: &[Key] = &[
    key("image", Text, "The container's image, in place of the template's."),
    key("command", Command, "The container's command, in place of the image's or the template's."),
    key("template", Text, "A YAML or JSON file with a Pod, whose first container does the run."),
    key("namespace", Text, "The default is that of the worker's kubeconfig or service account."),
];

pub const DEPENDENCY: &[Key] = &[
    key("asset", Text, "The asset that is read."),
    key(
        "offsets",
        Offsets,
        "The first and last partition, relative to this one, whose window is read.",
    ),
    key("keys", OneOf(&["same", "all"]), "Whether a key reads the same key or all of them."),
    key("stales", Flag, "With false, a change to the input never makes this asset stale."),
];

pub fn defaults() -> Vec<Key> {
    ASSET.iter().filter(|key| !matches!(key.name, "description" | "depends_on")).copied().collect()
}

/// For editors.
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

fn schema(kind: Kind) -> Value {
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
        OneOf(choices) => json!({ "enum": choices }),
        List(item) => json!({ "type": "array", "items": schema(*item) }),
        Table(keys) => table_schema(keys),
        Named(value) => json!({ "type": "object", "additionalProperties": schema(*value) }),
        Dependency => {
            let mut table = table_schema(DEPENDENCY);
            table["required"] = json!(["asset"]);
            json!({ "anyOf": [schema(Text), table] })
        }
        OrTable(plain, keys) => json!({ "anyOf": [schema(*plain), table_schema(keys)] }),
        Defaults => table_schema(&defaults()),
    }
}
