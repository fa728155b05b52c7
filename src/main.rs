//! The `infill` program: the command line, with the dashboard if this build has one.

#[cfg(feature = "ssr")]
fn main() -> std::process::ExitCode {
    infill::main(Some(infill::serve))
}

#[cfg(not(feature = "ssr"))]
fn main() -> std::process::ExitCode {
    infill::main(None)
}
