fn main() -> std::process::ExitCode {
    bgsup::main()
}
