//! The `unmix` command.

use std::process::{self, ExitCode};

use unmix::command;

/// A separation allocates many aligned buffers on many threads, which the system's allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // Without a handler Ctrl-C still ends the process, and the next run clears up.
    let _ = ctrlc::set_handler(|| command::interrupt(&|status| process::exit(status.into())));
    command::run(std::env::args_os()).into()
}
