//! The `berth` binary.

fn main() -> std::process::ExitCode {
    berth_controller::main(std::env::args_os().collect())
}
