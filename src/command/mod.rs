//! The `unmix` command as a function, for the binary and for programs that embed it.
//!
//! ```
//! assert_eq!(unmix::command::run(["unmix", "inspect", "samples/two-talkers.flac"]), 0);
//! assert_eq!(unmix::command::run(["unmix", "inspect", "--threads", "1", "no-such-file.wav"]), 1);
//! assert_eq!(unmix::command::run(["unmix", "inspect"]), 2);
//! ```

mod annotation;
mod arguments;
mod batch;
mod decisions;
mod evaluation;
mod folders;
mod ids;
mod interrupt;
mod job;
mod listen;
mod live;
mod manual;
mod microphones;
mod opened;
mod present;
mod removal;
mod report;
mod results;
mod settings;
mod speakers;
mod subcommands;
mod takes;
mod terminal;
mod text;

use std::{ffi::OsString, path::PathBuf};

use anyhow::Result;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser};

pub use self::interrupt::{exit_on_signals, interrupt};
use self::{
    arguments::{WrongCall, within},
    terminal::say,
    text::one_line,
};

const MAX_THREADS: usize = 1024;
/// Exit statuses. That of a wrong call is as clap has it.
const DONE: u8 = 0;
const FAILED: u8 = 1;
const WRONG_CALL: u8 = 2;

const EXAMPLES: &str = "\
Examples:
  unmix separate interview.wav        a track for each talker, in separated/interview/
  unmix separate host.wav guest.m4a   the same from two recorders
  unmix debleed host.wav guest.wav    each microphone without its bleed, in cleaned/host/
  unmix batch recordings -o tracks    every recording under a folder
  ... | unmix stream -o live          live sound from a pipe, with a file for each talker
  unmix help separate                 a command's options and more examples

Exit status: 0 done, 1 failed, 2 wrong call.";

#[derive(Parser)]
#[command(name = "unmix", version, about, after_help = EXAMPLES, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// The number of threads, which does not change the result [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = within(1..=MAX_THREADS, "threads"), display_order = 100)]
    threads: Option<usize>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Separate a recording into one track for each talker or instrument
    #[command(after_help = subcommands::separate::EXAMPLES)]
    Separate(subcommands::separate::Args),
    /// Take the other people's sound (bleed) out of each person's own microphone
    #[command(after_help = subcommands::debleed::EXAMPLES)]
    Debleed(subcommands::debleed::Args),
    /// Separate or debleed every recording under some folders
    #[command(after_help = subcommands::batch::EXAMPLES)]
    Batch(subcommands::batch::Args),
    /// Separate live sound from standard input, with each talker on a channel of their own
    #[command(after_help = subcommands::stream::EXAMPLES)]
    Stream(subcommands::stream::Args),
    /// Show a recording's levels and flaws, and its signal dimension and noise floor band by band
    #[command(after_help = subcommands::inspect::EXAMPLES)]
    Inspect(subcommands::inspect::Args),
    Eval(subcommands::eval::Args),
    Mix(subcommands::mix::Args),
    Listen(subcommands::listen::Args),
    /// Print a shell's script for completing the command line
    #[command(after_help = manual::COMPLETIONS_EXAMPLES)]
    Completions {
        shell: clap_complete::Shell,
    },
    /// Print the manual page, or write the pages of all the commands
    #[command(after_help = manual::MAN_EXAMPLES)]
    Man {
        /// The folder to write them into
        #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
        folder: Option<PathBuf>,
    },
}

/// Runs the command with these arguments, of which the first is the program's name, and returns its exit status.
///
/// It prints to standard output and standard error, and works on a thread pool of its own.
pub fn run<T: Into<OsString> + Clone>(arguments: impl IntoIterator<Item = T>) -> u8 {
    let parse = |matches: ArgMatches| Ok((Cli::from_arg_matches(&matches)?, matches));
    let (cli, matches) = match Cli::command().try_get_matches_from(arguments).and_then(parse) {
        Ok(parsed) => parsed,
        // The help and the version arrive here too.
        Err(message) => {
            let _ = message.print();
            return if message.use_stderr() { WRONG_CALL } else { DONE };
        }
    };
    let Err(error) = refuse_streams(&matches).and_then(|()| dispatch(cli)) else { return DONE };
    say!("unmix: {}", one_line(&format!("{error:#}")));
    let is_wrong_call =
        error.is::<WrongCall>() || matches!(error.downcast_ref(), Some(crate::Error::NoSuchMicrophone { .. }));
    if is_wrong_call { WRONG_CALL } else { FAILED }
}

/// Refuses `-` for any path but `--events`, where other programs take it for standard input or output.
fn refuse_streams(matches: &ArgMatches) -> Result<()> {
    let Some((_, given)) = matches.subcommand() else { return Ok(()) };
    let is_dash = |id: &&str| {
        given
            .try_get_many::<PathBuf>(id)
            .ok()
            .flatten()
            .is_some_and(|mut paths| paths.any(|path| path.as_os_str() == "-"))
    };
    let problem = match given.ids().map(clap::Id::as_str).filter(|&id| id != "events").find(is_dash) {
        None => return Ok(()),
        Some("output" | "folder") => {
            "the result is several files, so it cannot go to standard output; name a place for it"
        }
        Some(_) => {
            "standard input cannot be read, as this command reads a file more than once; save it first, or use `unmix stream`"
        }
    };
    Err(WrongCall(format!("-: {problem}")).into())
}

fn dispatch(cli: Cli) -> Result<()> {
    // Rayon takes 0 for one thread a core.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(cli.threads.unwrap_or(0)).build()?;
    match cli.command {
        Command::Separate(args) => pool.install(|| subcommands::separate::run(&args)),
        Command::Debleed(args) => pool.install(|| subcommands::debleed::run(&args)),
        Command::Batch(args) => subcommands::batch::run(&args, &pool),
        Command::Stream(args) => pool.install(|| subcommands::stream::run(&args)),
        Command::Inspect(args) => pool.install(|| subcommands::inspect::run(&args)),
        Command::Eval(args) => pool.install(|| subcommands::eval::run(&args)),
        Command::Mix(args) => pool.install(|| subcommands::mix::run(&args)),
        Command::Listen(args) => pool.install(|| subcommands::listen::run(&args)),
        Command::Completions { shell } => manual::completions(shell, Cli::command()),
        Command::Man { folder } => manual::man(folder.as_ref(), Cli::command()),
    }
}
