//! How the command line behaves on a terminal and in a pipe. The program `script` provides the
//! terminal.

use crate::support::*;

/// Starts a shell command on a terminal, at which `typed` is typed. All that the terminal shows
/// becomes the process's standard output.
fn spawn_on_a_terminal(project: &Project, command: &str, typed: &str) -> Process {
    project.write("typed", typed);
    let mut script = project.program("script");
    script
        .args(["-qec", &command.replace("infill", BINARY), "/dev/null"])
        .env("TERM", "xterm")
        .env_remove("NO_COLOR");
    Process::of(script.stdin(std::fs::File::open(project.path("typed")).unwrap()))
}

/// Runs a shell command to its end, and returns all that its terminal showed.
fn on_a_terminal(project: &Project, command: &str, typed: &str) -> String {
    spawn_on_a_terminal(project, command, typed).wait().stdout
}

#[test]
fn colours_and_the_progress_bar_show_only_on_a_terminal() {
    let project = Project::new(daily("a", 3, ""));
    project.set("hold");
    let run = spawn_on_a_terminal(&project, "stty cols 80; infill run a", "");
    until("the progress bar shows", || run.stdout().contains("/3"));
    project.unset("hold");
    assert_eq!(run.wait().code, 0);
    assert_eq!(project.run("run a --all").stderr, "");
    assert_says(on_a_terminal(&project, "infill status", ""), "\u{1B}[");
    assert!(
        !on_a_terminal(&project, "NO_COLOR=1 infill status; NO_COLOR=1 infill --help", "")
            .contains('\u{1B}')
    );
    assert!(!project.run("status").stdout.contains('\u{1B}'));
}

#[test]
fn on_a_terminal_a_scan_shows_what_it_found_and_asks() {
    let project = Project::example("scan");
    assert_says(on_a_terminal(&project, "infill scan", "n\n"), "Record this?");
    assert_eq!(project.grid("drops"), ".....");
    on_a_terminal(&project, "infill scan", "y\n");
    assert_eq!(project.grid("drops"), "####.");
}

#[test]
fn on_a_terminal_init_shows_the_configuration_that_fits_and_asks() {
    let project = Project::empty();
    project.write("orders/dt=2024-05-30/part-0.csv", "1");
    assert_says(on_a_terminal(&project, "infill init", "n\n"), "orders/dt={{ start_date }}");
    assert!(!project.path("infill.toml").exists());
    assert_says(on_a_terminal(&project, "infill init", "y\n"), "Wrote infill.toml, with 1 asset.");
}

#[test]
fn on_a_terminal_a_large_plan_asks_first() {
    let project = Project::new(
        "[assets.a]\npartitions = { every = 'day', start = '2020', end = '2023' }\ncommand = 'true'",
    );
    assert_says(on_a_terminal(&project, "infill launch a", "n\n"), "Launch 1,096 runs?");
    assert_says(on_a_terminal(&project, "infill launch a --batch 2", ""), "Launched backfill 1");
    assert_says(on_a_terminal(&project, "infill launch a", "y\n"), "Launched backfill 2");
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let project = Project::new("assets.a.partitions = { every = 'hour', start = '2015' }");
    let pipeline = format!("{{ {BINARY} partitions a; echo $? >&2; }} | head -1");
    let finished = Finished::of(project.program("sh").args(["-c", &pipeline]));
    assert_eq!((finished.stdout.lines().count(), &*finished.stderr), (1, "0\n"));
}

#[test]
fn bash_completes_commands_and_their_options() {
    let complete = format!(
        r#"source <({BINARY} completions bash); COMP_WORDS=(infill run --down) COMP_CWORD=2; _infill infill --down run; echo "$COMPREPLY""#
    );
    let project = Project::empty();
    assert_eq!(
        Finished::of(project.program("bash").args(["-c", &complete])).stdout,
        "--downstream\n"
    );
    assert_eq!(project.run("--version").stdout, format!("infill {}\n", env!("CARGO_PKG_VERSION")));
}
