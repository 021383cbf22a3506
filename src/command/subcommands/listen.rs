//! `unmix listen`.

use std::{
    net::TcpListener,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};

use crate::Method;
use crate::command::{
    arguments::{WrongCall, one_of, within},
    batch,
    interrupt::OwnEnding,
    listen::{Conditions, Design, Plan, RESULT_FILES, Server, Store, Tool, export, gather, read_test},
    terminal::{Progress, print, say},
    text::{counted, one_line},
};

const EXAMPLES: &str = "\
Examples:
  unmix listen samples                         compare ica with full on the sample set
  unmix listen takes --condition other=tracks  and with another tool's tracks/NAME/*.wav
  unmix listen host.wav guest.wav -c cleaned   judge what `unmix debleed` made of them
  unmix listen takes --host 0.0.0.0            let others on the network take part
  unmix listen --results                       the results so far

The references of DIR/take.wav, each source recorded alone, are the files in DIR/take.references/.
With them, listeners rate each track from 0 to 100 (MUSHRA). Without, they choose between two (A/B).";

/// Run a blind listening test in the browser
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Recordings, or folders of them [default: go on with the test in the -o folder]
    #[arg(value_name = "RECORDINGS")]
    recordings: Vec<PathBuf>,
    /// The folder for the test, its ratings and its results
    #[arg(short, long, value_name = "DIR", default_value = "listening", value_hint = clap::ValueHint::DirPath)]
    output: PathBuf,
    /// Add another tool's tracks, which are in DIR/take/ for take.wav; may be repeated
    #[arg(short, long = "condition", value_name = "[NAME=]DIR", requires = "recordings")]
    conditions: Vec<Tool>,
    /// The methods of unmix to compare
    #[arg(
        long,
        value_parser = one_of::<Method>(),
        value_name = "LIST",
        value_delimiter = ',',
        default_value = "ica,full",
        requires = "recordings"
    )]
    methods: Vec<Method>,
    /// Compare only the other tools
    #[arg(long, conflicts_with = "methods", requires = "conditions")]
    no_methods: bool,
    /// The most that a trial plays of a recording
    #[arg(long, default_value_t = 12, value_parser = within(1..=60_usize, "seconds"), requires = "recordings")]
    seconds: usize,
    /// The microphone to listen at, where a reference's name does not say [default: as `separate` chooses]
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u16).range(1..), requires = "recordings")]
    ref_mic: Option<u16>,
    /// The address or name to listen on; anyone who can reach it can take part
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// The port; 0 takes any that is free
    #[arg(long, default_value_t = 8350)]
    port: u16,
    /// Print and write the results, and serve nothing
    #[arg(long)]
    results: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let folder = &args.output;
    if !Plan::path(folder).exists() && (args.results || args.recordings.is_empty()) {
        bail!(WrongCall(format!(
            "{}: there is no test there; begin one with `unmix listen RECORDINGS`",
            folder.display()
        )));
    }
    if args.results {
        return show_results(folder);
    }
    let host = args.host.as_str();
    let port = args.port;
    let socket =
        TcpListener::bind((host, port)).with_context(|| format!("cannot listen on {host} at --port {port}"))?;
    let store = if args.recordings.is_empty() { Store::open(folder, || Plan::read(folder))? } else { prepare(args)? };
    let trials = counted(store.plan.trials.len(), "trial");
    let listeners = counted(store.listeners.len(), "listener");
    let server = Arc::new(Server::new(host, store, |event| say!("{}", one_line(&event)))?);

    let stopping = Arc::clone(&server);
    let results_folder = folder.clone();
    let _ending = OwnEnding::new(Box::new(move |exit| {
        let _no_more_answers = stopping.store();
        let shown =
            show_results(&results_folder).inspect_err(|error| say!("unmix: {}", one_line(&format!("{error:#}"))));
        exit(shown.is_err().into());
    }));

    say!("{trials}, and {listeners} so far. Every answer is saved in {}.", one_line(&folder.to_string_lossy()));
    let address = socket.local_addr()?;
    if address.ip().is_unspecified() {
        say!("Others open http://ADDRESS:{}/, with this machine's IP address.", address.port());
    }
    let local =
        if address.ip().is_unspecified() { format!("localhost:{}", address.port()) } else { address.to_string() };
    say!("Open http://{local}/ in a browser. Ctrl-C stops the test and shows the results.");
    server.run(socket)
}

/// Separates what is missing, and opens the test.
fn prepare(args: &Args) -> Result<Store> {
    let conditions = Conditions { methods: if args.no_methods { &[] } else { &args.methods }, tools: &args.conditions };
    conditions.check()?;
    let mut recordings = batch::find(&args.recordings, Some(&args.output), false)?;
    recordings.retain(|found| !found.files.iter().any(|file| conditions.holds(file)));
    ensure!(!recordings.is_empty(), "{}: there is no recording there", args.recordings[0].display());
    let recordings = gather(recordings, &args.conditions)?;

    let design =
        Design { conditions, seconds: args.seconds, microphone: args.ref_mic.map(usize::from), folder: &args.output };
    Store::open(&args.output, || {
        say!("Preparing {}.", counted(recordings.len(), "recording"));
        let progress = Progress::new(false);
        design.plan(&recordings, &|note| progress.say(&format!("note: {}", one_line(&note))), &|share| {
            progress.set(share)
        })
    })
}

fn show_results(folder: &Path) -> Result<()> {
    let (plan, listeners) = read_test(folder)?;
    print(&export(folder, &plan, &listeners)?)?;
    say!("\nWrote {} in {}.", RESULT_FILES.join(", "), one_line(&folder.to_string_lossy()));
    Ok(())
}
