//! A library that a test preloads into infill, to kill it at a chosen step of its work.
//!
//! A step is each moment at which something becomes lasting: a flush to the disk, or just before or after a `COMMIT` is
//! sent to PostgreSQL. `CRASH_AT_STEP` says which, counting from 1.

use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::{AtomicU32, Ordering};

const RTLD_NEXT: *mut c_void = -1_isize as *mut c_void;
const SIGKILL: c_int = 9;

unsafe extern "C" {
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    fn raise(signal: c_int) -> c_int;
}

fn take_step() {
    static STEPS: AtomicU32 = AtomicU32::new(0);
    let step = STEPS.fetch_add(1, Ordering::SeqCst) + 1;
    let is_infill = std::env::current_exe().is_ok_and(|path| path.ends_with("infill"));
    if is_infill && std::env::var("CRASH_AT_STEP") == Ok(step.to_string()) {
        unsafe { raise(SIGKILL) };
    }
}

/// Nothing is flushed, since the machine is not what crashes.
#[unsafe(no_mangle)]
extern "C" fn fsync(_file: c_int) -> c_int {
    take_step();
    0
}

#[unsafe(no_mangle)]
extern "C" fn fdatasync(file: c_int) -> c_int {
    fsync(file)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn send(socket: c_int, bytes: *const u8, length: usize, flags: c_int) -> isize {
    type Send = unsafe extern "C" fn(c_int, *const u8, usize, c_int) -> isize;
    let real: Send = unsafe { std::mem::transmute(dlsym(RTLD_NEXT, c"send".as_ptr())) };
    let is_commit = unsafe { std::slice::from_raw_parts(bytes, length) }.ends_with(b"COMMIT\0");
    if is_commit {
        take_step();
    }
    let sent = unsafe { real(socket, bytes, length, flags) };
    if is_commit {
        take_step();
    }
    sent
}
