//! The `berth` binary.

/// A pass makes and drops many small things, and this is quicker at that than the system's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    berth_controller::main(std::env::args_os().collect())
}
