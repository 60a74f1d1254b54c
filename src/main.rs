fn main() -> std::process::ExitCode {
    secondread::cli::main()
}
