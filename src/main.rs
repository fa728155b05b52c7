//! The `infill` program.

fn main() -> std::process::ExitCode {
    infill::main()
}
