//! The libFuzzer target for [`infill_fuzz::selection`].

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| infill_fuzz::selection(bytes));
