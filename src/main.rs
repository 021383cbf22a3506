//! The `unmix` command.

use std::process::ExitCode;

use unmix::command;

/// A separation allocates many aligned buffers on many threads, which the system's allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    command::exit_on_signals();
    let status = command::run(std::env::args_os()).into();
    // At exit the allocator would give its pages back one by one, which the system then does at once.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, -1);
    status
}
