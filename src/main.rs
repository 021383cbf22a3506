//! The `unmix` command.

use std::process::ExitCode;

use unmix::command;

/// A separation allocates many aligned buffers on many threads, which the system's allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    command::exit_on_signals();
    command::run(std::env::args_os()).into()
}
