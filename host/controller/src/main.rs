//! The `berth` binary.

/// It keeps things of one size together, so a pass over every claim touches far fewer pages than with the system's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    berth_controller::main(std::env::args_os().collect())
}
