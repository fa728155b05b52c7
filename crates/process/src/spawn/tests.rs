//! Checks that a child is sound whatever the process that starts it does.

use std::io::Read;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;

use super::Child;
use crate::Program;
use crate::lease::ReaperRegistration;

/// Starts `script`, and returns the child with the pipe to which it prints.
async fn start(script: &str, change: impl FnOnce(&mut Program)) -> (Child, std::io::PipeReader) {
    let mut program = Program::new(&["sh", "-c", script].map(str::to_owned), Path::new("/"));
    change(&mut program);
    let (socket, _reaper) = UnixStream::pair().unwrap();
    let registration = ReaperRegistration {
        socket: Arc::new(socket),
        ticket: 1,
        request: crate::group::StopRequest::Terminate,
        grace: Default::default(),
    };
    let (reader, writer) = std::io::pipe().unwrap();
    (Child::start(program, writer.into(), registration).await.unwrap(), reader)
}

async fn output_of(script: &str, change: impl FnOnce(&mut Program)) -> String {
    let (mut child, reader) = start(script, change).await;
    assert!(child.wait().await.unwrap().success());
    std::io::read_to_string(reader).unwrap()
}

#[tokio::test]
async fn dropping_a_child_ends_its_whole_group() {
    let (child, mut reader) = start("sleep 1000 & echo started; wait", |_| {}).await;
    reader.read_exact(&mut [0; 8]).unwrap();
    drop(child);
    // The pipe closes only when the shell and its `sleep` are both gone.
    assert_eq!(std::io::read_to_string(reader).unwrap(), "");
}

#[tokio::test]
async fn a_program_gets_its_folder_and_exactly_its_changes_to_the_environment() {
    let printed = output_of(
        "echo $PWD $ADDED ${CARGO_PKG_NAME-removed} ${CARGO_PKG_VERSION:+kept}",
        |program| {
            program.set_variables([("ADDED", "added")]);
            program.remove_variables(["CARGO_PKG_NAME"]);
        },
    );
    assert_eq!(printed.await, "/ added removed kept\n");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn no_signal_that_the_parent_ignores_is_ignored_by_the_child() {
    let signals = [libc::SIGHUP, libc::SIGQUIT, libc::SIGUSR1, libc::SIGXFSZ, libc::SIGRTMIN() + 1];
    for signal in signals {
        // SAFETY: ignoring a signal sets no handler.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
    let printed = output_of("exec sed -n 's/^SigIgn:\\s*//p' /proc/self/status", |_| {}).await;
    let ignored = u64::from_str_radix(printed.trim(), 16).unwrap();
    assert_eq!(signals.map(|signal| ignored >> (signal - 1) & 1), [0; 5]);
}
