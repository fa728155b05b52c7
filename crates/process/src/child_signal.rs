//! Makes sure that this process hears how its children end, whatever it inherited.

/// Undoes an inherited SIGCHLD that is ignored or blocked. While it is ignored the kernel discards
/// each child's exit status, and while it is blocked a wait that relies on it never wakes.
///
/// Call it before any thread starts, since each thread copies the mask of the one that starts it.
pub fn restore_child_signal() {
    // SAFETY: all zeroes is a valid `sigaction`, and the pointers are to it or null. No handler is
    // installed. These calls fail only for an invalid argument.
    unsafe {
        // Having no flags also clears SA_NOCLDWAIT, which discards exit statuses too.
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = libc::SIG_DFL;
        libc::sigemptyset(&raw mut action.sa_mask);
        libc::sigaddset(&raw mut action.sa_mask, libc::SIGCHLD);
        libc::sigaction(libc::SIGCHLD, &raw const action, std::ptr::null_mut());
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &raw const action.sa_mask, std::ptr::null_mut());
    }
}

/// Whether this process inherited `signal` as ignored, as it does under `nohup`. Catching it would undo that for the
/// programs that this process starts.
pub fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeroes is a valid `sigaction`, and with a null second argument the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
