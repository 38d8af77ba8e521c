fn main() -> std::process::ExitCode {
    callboard::run()
}
