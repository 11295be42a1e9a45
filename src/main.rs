//! The `deconflict` command.

fn main() -> std::process::ExitCode {
    deconflict::run()
}
