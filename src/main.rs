//! The `bykey` command.

fn main() -> std::process::ExitCode {
    bykey::cli::main(|command: bykey::cli::Bykey| Ok(command.run()?))
}
