//! The libFuzzer target for [`infill_fuzz::output`].

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| infill_fuzz::output(bytes));
