//! Starts a process on Linux without a fork, for the reason given in the parent module.
//!
//! Until it execs, the child runs in the worker's own memory, beside the worker's other threads. It
//! must not allocate, take a lock or run a signal handler, so the parent prepares all that it needs
//! beforehand.

#[path = "stack.rs"]
mod stack;

use std::cell::Cell;
use std::ffi::{CString, OsStr, OsString, c_char, c_int, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use rustix::process::{Pid, PidfdFlags, WaitOptions, pidfd_open, waitpid};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use self::stack::Stack;
use crate::lease::ReaperRegistration;
use crate::{Program, find_on_path};

/// The size of the child's stack. Room for a pointer to each argument is added to it, because
/// `execvpe` copies those onto the stack to run a script that has no `#!` line.
const STACK_BYTES: usize = 64 * 1024;

thread_local! {
    /// The stack of this thread's last child. Mapping a new one each time would stall every thread.
    static SPARE_STACK: Cell<Option<Stack>> = const { Cell::new(None) };
}

/// This process's environment, as each variable's name and its `NAME=value`. It is read only once,
/// since nothing in infill changes it.
static INHERITED_ENVIRONMENT: LazyLock<Vec<(OsString, CString)>> = LazyLock::new(|| {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.clone(), assignment(&name, &value).ok()?)))
        .collect()
});

/// All that the child needs, prepared by the parent because the child may not allocate.
struct ChildSetup {
    program: CString,
    dir: CString,
    arguments: Vec<*const c_char>,
    environment: Vec<*const c_char>,
    /// The descriptors that become the child's standard input, output and error.
    streams: [c_int; 3],
    registration: ReaperRegistration,
    last_signal: c_int,
    /// Set by the child if it fails before its program runs, for the parent to read.
    error: Option<io::Error>,
}

/// Starts `program`, and blocks until it has been loaded or has failed to load.
pub(super) fn start(
    program: Program,
    output: OwnedFd,
    registration: ReaperRegistration,
) -> io::Result<Pid> {
    let c_string = |text: &OsStr| CString::new(text.as_bytes());
    let words =
        std::iter::once(&*program.executable).chain(program.arguments.iter().map(OsStr::new));
    let words = words.map(c_string).collect::<Result<Vec<_>, _>>()?;
    let own_variables = program
        .variables
        .iter()
        .filter_map(|(name, value)| Some(assignment(name, value.as_ref()?)));
    let own_variables = own_variables.collect::<io::Result<Vec<_>>>()?;
    let inherited_variables = INHERITED_ENVIRONMENT
        .iter()
        .filter(|(name, _)| !program.variables.contains_key(name))
        .map(|(_, assignment)| assignment);
    let input = std::fs::File::open("/dev/null")?;
    let mut setup = ChildSetup {
        program: c_string(&find_executable(&program)?)?,
        dir: c_string(program.dir.as_os_str())?,
        arguments: words.iter().map(|word| word.as_ptr()).chain([null()]).collect(),
        environment: inherited_variables
            .chain(&own_variables)
            .map(|variable| variable.as_ptr())
            .chain([null()])
            .collect(),
        streams: [input.as_raw_fd(), output.as_raw_fd(), output.as_raw_fd()],
        registration,
        last_signal: libc::SIGRTMAX(),
        error: None,
    };
    let stack_bytes = STACK_BYTES + words.len() * size_of::<*const c_char>();
    let spare_stack = SPARE_STACK.take().filter(|stack| stack.usable_bytes() >= stack_bytes);
    let stack = spare_stack.map_or_else(|| Stack::new(stack_bytes), Ok)?;
    // SAFETY: CLONE_VFORK suspends this thread until the child has exec'd or exited, so the child
    // is the only user of `setup` and `stack`, and all that they point to outlives it. Signals
    // are blocked meanwhile, so that no handler of ours runs in the child, on our memory.
    let cloned = unsafe {
        let (mut all_signals, mut previous_mask) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        libc::sigfillset(all_signals.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all_signals.as_ptr(), previous_mask.as_mut_ptr());
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
        let pid = libc::clone(child_main, stack.top(), flags, (&raw mut setup).cast());
        let cloned = Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error);
        libc::pthread_sigmask(libc::SIG_SETMASK, previous_mask.as_ptr(), null_mut());
        cloned
    };
    SPARE_STACK.set(Some(stack));
    let pid = cloned?;
    match setup.error {
        None => Ok(pid),
        Some(error) => {
            waitpid(Some(pid), WaitOptions::empty()).map_err(io::Error::from).and(Err(error))
        }
    }
}

/// What the child runs. It registers with the reaper, sets up its streams, folder and signals, and
/// execs. If any of that fails, it leaves the error in its [`ChildSetup`] and exits.
extern "C" fn child_main(setup: *mut c_void) -> c_int {
    // SAFETY: `start` passes its `ChildSetup`, and does not touch it until this process has exec'd
    // or exited. Only async-signal-safe calls are made, and an error from the system holds no
    // allocation.
    unsafe {
        let setup = &mut *setup.cast::<ChildSetup>();
        let is_ready = match setup.registration.register_this_process() {
            Ok(()) => {
                (0..).zip(setup.streams).all(|(target, stream)| libc::dup2(stream, target) >= 0)
                    && libc::chdir(setup.dir.as_ptr()) == 0
            }
            Err(error) => {
                setup.error = Some(error);
                libc::_exit(127)
            }
        };
        if is_ready {
            // An ignored or blocked signal would stay so across `exec`, and the program expects
            // neither. A handler must go too, or it could run here once signals are unblocked.
            for signal in 1..=setup.last_signal {
                libc::signal(signal, libc::SIG_DFL);
            }
            let mut no_signals = MaybeUninit::uninit();
            libc::sigemptyset(no_signals.as_mut_ptr());
            libc::sigprocmask(libc::SIG_SETMASK, no_signals.as_ptr(), null_mut());
            libc::execvpe(
                setup.program.as_ptr(),
                setup.arguments.as_ptr(),
                setup.environment.as_ptr(),
            );
        }
        setup.error = Some(io::Error::last_os_error());
        libc::_exit(127)
    }
}

/// The program to give to `execvpe`. That searches only this process's `PATH`, so if the command
/// sets a `PATH` of its own, the search is made here.
fn find_executable(Program { executable, dir, variables, .. }: &Program) -> io::Result<OsString> {
    match variables.get(OsStr::new("PATH")).and_then(Option::as_ref) {
        Some(path) if !executable.as_bytes().contains(&b'/') => {
            let found = find_on_path(path, dir, executable);
            found.map(OsString::from).ok_or(rustix::io::Errno::NOENT.into())
        }
        _ => Ok(executable.clone()),
    }
}

/// An environment variable in the form `NAME=value`.
fn assignment(name: &OsStr, value: &OsStr) -> io::Result<CString> {
    Ok(CString::new([name.as_bytes(), b"=", value.as_bytes()].concat())?)
}

/// Waits for the process to end, without reaping it. It fails before Linux 5.3, which has no
/// `pidfd_open`.
pub(super) async fn until_ended(pid: Pid) -> io::Result<()> {
    let process = pidfd_open(pid, PidfdFlags::empty())?;
    // SAFETY: an `OwnedFd` stays open, and the same, for as long as it lives.
    let process = unsafe { AsyncFd::register_with_interest(process, Interest::READABLE) }?;
    process.readable().await.map(drop)
}
