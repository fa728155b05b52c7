fn main() -> std::process::ExitCode {
    infill::main()
}
