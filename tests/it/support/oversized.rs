//! Input past each limit, for a test and a benchmark to share.

/// Runs the arguments after it with 512 MB of memory.
pub const CAPPED: [&str; 3] = ["-c", "ulimit -d 524288 && exec \"$@\"", "sh"];

/// What it is, an `infill.toml`, and the refusal of `infill keys --refresh`.
pub fn configurations() -> Vec<(&'static str, String, &'static str)> {
    let keys = |count: u32| {
        format!("keys = [{}]", (0..count).map(|key| format!("{key},")).collect::<String>())
    };
    let assets = |count: u32, form: fn(u32) -> String| (0..count).map(form).collect::<String>();
    let minutes = "every = '1m', start = 2000";
    vec![
        (
            "12.8 million partitions",
            format!("assets.a.partitions = {{ {minutes} }}"),
            "the limit is 10,000,000 per asset",
        ),
        (
            "A trillion partitions",
            format!("assets.a.partitions = {{ {minutes}, {} }}", keys(100_000)),
            "the limit is 10,000,000 per asset",
        ),
        (
            "10,001 assets",
            assets(10_001, |it| format!("[assets.a{it}]\ncommand = 'true'\n")),
            "10,000 assets",
        ),
        (
            "900,000 assets",
            "[assets]\n".to_owned() + &assets(900_000, |it| format!("{it}={{}}\n")),
            "10,000 assets",
        ),
        (
            "100,001 keys",
            format!("assets.a.partitions.{}-1]", keys(100_000).trim_end_matches(']')),
            "100,000 keys",
        ),
        ("1.2 million keys", format!("assets.a.partitions.{}", keys(1_200_000)), "100,000 keys"),
        (
            "Keys without end, from a command",
            "assets.a.partitions.keys_from = 'yes key'".to_owned(),
            "100,000 keys",
        ),
        ("Over 10 MB of configuration", "#".repeat(10_000_001), "10 MB of configuration"),
        (
            "An included file without end",
            "include = ['/dev/zero']".to_owned(),
            "10 MB of configuration",
        ),
    ]
}
