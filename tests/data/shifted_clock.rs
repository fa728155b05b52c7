//! Preloaded into a process, this moves its wall clock by the seconds in the file `clock`.

use std::ffi::{c_char, c_int, c_void};

const CLOCK_REALTIME: c_int = 0;
const RTLD_NEXT: *mut c_void = -1_isize as *mut c_void;

type ClockGettime = unsafe extern "C" fn(c_int, *mut i64) -> c_int;

unsafe extern "C" {
    fn dlsym(handle: *mut c_void, name: *const c_char) -> ClockGettime;
}

/// `seconds` is the first field of a `timespec`.
#[unsafe(no_mangle)]
unsafe extern "C" fn clock_gettime(clock: c_int, seconds: *mut i64) -> c_int {
    let result = unsafe { dlsym(RTLD_NEXT, c"clock_gettime".as_ptr())(clock, seconds) };
    if clock == CLOCK_REALTIME {
        let shift = std::fs::read_to_string("clock").ok().and_then(|text| text.parse::<i64>().ok());
        unsafe { *seconds += shift.unwrap_or(0) };
    }
    result
}
