//! Configurations that are past each of infill's limits. A test checks that they are refused, and a
//! benchmark times the refusals.

/// The arguments with which `sh` runs the arguments after them with at most 512 MB of memory.
pub const WITH_MEMORY_CAP: [&str; 3] = ["-c", "ulimit -d 524288 && exec \"$@\"", "sh"];

/// A configuration that `infill keys --refresh` must refuse.
pub struct Oversized {
    pub description: &'static str,
    /// The text of `infill.toml`.
    pub config: String,
    /// A part of the message, which names the limit.
    pub refusal: &'static str,
}

pub fn configurations() -> Vec<Oversized> {
    let keys = |count: u32| {
        format!("keys = [{}]", (0..count).map(|key| format!("{key},")).collect::<String>())
    };
    let assets = |count: u32, toml: fn(u32) -> String| (0..count).map(toml).collect::<String>();
    let minutes = "every = '1m', start = 2000";
    vec![
        Oversized {
            description: "12.8 million partitions",
            config: format!("assets.a.partitions = {{ {minutes} }}"),
            refusal: "the limit is 10,000,000 per asset",
        },
        Oversized {
            description: "A trillion partitions",
            config: format!("assets.a.partitions = {{ {minutes}, {} }}", keys(100_000)),
            refusal: "the limit is 10,000,000 per asset",
        },
        Oversized {
            description: "10,001 assets",
            config: assets(10_001, |number| format!("[assets.a{number}]\ncommand = 'true'\n")),
            refusal: "10,000 assets",
        },
        Oversized {
            description: "900,000 assets",
            config: "[assets]\n".to_owned() + &assets(900_000, |number| format!("{number}={{}}\n")),
            refusal: "10,000 assets",
        },
        Oversized {
            description: "100,001 keys",
            config: format!("assets.a.partitions.{}", keys(100_001)),
            refusal: "100,000 keys",
        },
        Oversized {
            description: "1.2 million keys",
            config: format!("assets.a.partitions.{}", keys(1_200_000)),
            refusal: "100,000 keys",
        },
        Oversized {
            description: "Keys without end, from a command",
            config: "assets.a.partitions.keys_from = 'yes key'".to_owned(),
            refusal: "100,000 keys",
        },
        Oversized {
            description: "Over 10 MB of configuration",
            config: "#".repeat(10_000_001),
            refusal: "10 MB of configuration",
        },
        Oversized {
            description: "An included file without end",
            config: "include = ['/dev/zero']".to_owned(),
            refusal: "10 MB of configuration",
        },
    ]
}
