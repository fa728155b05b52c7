//! The server under many event streams, and infill under input that is past its limits.

use std::io::Read;
use std::net::TcpStream;
use std::time::{Duration, Instant};

use crate::oversized::{self, Oversized};
use crate::project::Project;
use crate::server::{Server, command_with_memory_cap};
use crate::table::report_durations;

/// The memory is read after each round.
const ROUNDS: u32 = 6;
const ROUND: Duration = Duration::from_secs(15);

/// Runs the same backfill with no event stream and with 200, half of which are never read. Memory
/// grows with the partitions built in either case, so the cost of the streams is the difference.
pub fn streams() {
    for count in [0, 200] {
        let project = Project::new(
            "assets.a = { partitions = { every = '5m', start = '2015' }, command = ['true'] }",
        );
        let server = Server::start(&project);
        let streams: Vec<TcpStream> =
            (0..count).map(|_| server.send("GET /ui/events", "")).collect();
        project.run("launch a --concurrency 8");
        let (mut times, mut memory) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            let started = Instant::now();
            while started.elapsed() < ROUND {
                times.extend(
                    ["GET /", "GET /assets/a", "GET /backfills/1"]
                        .map(|page| server.ask(page, "", "200").took),
                );
                for mut stream in streams.iter().step_by(2) {
                    assert!(stream.read(&mut [0; 4096]).is_ok_and(|count| count > 0));
                }
                std::thread::sleep(Duration::from_millis(250));
            }
            memory.push(format!("{:.0}", server.megabytes()));
        }
        assert_eq!(server.metric("infill_event_streams"), f64::from(count));
        let rate = server.metric("infill_runs_started_total") / (ROUND * ROUNDS).as_secs_f64();
        report_durations(
            &format!("A page, with {count} streams and {rate:.0} runs a second"),
            times.len(),
            || times.remove(0),
        );
        println!("| Its memory every 15 s | | {} MB |", memory.join(", "));
    }
}

/// Times each refusal.
pub fn limits() {
    for Oversized { description, config, refusal } in oversized::configurations() {
        let project = Project::new(&config);
        report_durations(description, 5, || {
            let started = Instant::now();
            let output = command_with_memory_cap(&project, "keys --refresh")
                .output()
                .expect("infill starts");
            assert!(String::from_utf8_lossy(&output.stderr).contains(refusal), "{description}");
            started.elapsed()
        });
    }
    let project = Project::new("");
    let (server, body) = (Server::start(&project), " ".repeat(20_000_000));
    report_durations("A request of 20 MB", 5, || {
        server.ask("POST /api/v1/plans", &body, "413").took
    });
}
