//! `unmix stream`.

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use clap::{ValueEnum, ValueHint};

use crate::{
    Options, Stream, StreamOptions, Streamed,
    audio::{
        Cause,
        pcm::Encoding,
        piped::{self, Layout, Opening, Piped},
    },
    command::{
        arguments::{WrongCall, within},
        live::{Events, Input, Output, Pace, check_folder, is_closed_pipe, stdin_is_file},
        terminal::say,
        text::{counted, one_line},
    },
};

pub const EXAMPLES: &str = "\
Examples:
  arecord -r 16000 -c 6 -f S16_LE -t raw | unmix stream --rate 16000 --channels 6 | your-program
  arecord -r 16000 -c 6 -f S16_LE | unmix stream -o live --events live/events.jsonl
  ffmpeg -re -i meeting.flac -f wav - | unmix stream --slots 2 --delay 250 > talkers.raw";

#[derive(clap::Args)]
pub struct Args {
    /// The sample rate of raw input; a WAV header replaces this and the next two
    #[arg(long, value_name = "HZ", value_parser = within(Options::RATES, "Hz"))]
    rate: Option<u32>,
    /// The number of microphones in raw input
    #[arg(long, value_name = "N", value_parser = within(2..=Options::MAX_MICROPHONES, "microphones"))]
    channels: Option<usize>,
    /// How a sample of raw input is stored, little-endian; the output has the input's format [default: s16]
    #[arg(long)]
    format: Option<RawFormat>,
    /// The number of output channels, each of which holds one talker at a time
    #[arg(long, value_name = "K", default_value_t = StreamOptions::default().slots)]
    #[arg(value_parser = within(StreamOptions::SLOTS, "slots"))]
    slots: usize,
    /// How far the output may lag behind the input; a longer delay separates better
    #[arg(long, value_name = "MS", default_value_t = StreamOptions::default().delay_ms)]
    #[arg(value_parser = within(StreamOptions::DELAYS_MS, "ms"))]
    delay: u32,
    /// Write slot-1.wav, slot-2.wav ... into this folder, in place of raw samples to standard output
    #[arg(short, long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    output: Option<PathBuf>,
    /// Write who appears, starts, stops and gives way as JSON lines; with -o, `-` is standard output
    #[arg(long, value_name = "FILE")]
    events: Option<PathBuf>,
    /// Replace the slots and the events of an earlier run
    #[arg(short, long)]
    force: bool,
    /// Print only warnings and errors
    #[arg(short, long)]
    quiet: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum RawFormat {
    /// 16-bit integer
    S16,
    /// 24-bit integer in three bytes (ALSA's S24_3LE)
    S24,
    /// 32-bit integer
    S32,
    /// 32-bit float
    F32,
}

impl RawFormat {
    /// The nearest that holds a WAV file's samples.
    fn holding(encoding: Encoding) -> Self {
        match encoding {
            Encoding::U8 | Encoding::I16 => Self::S16,
            Encoding::I24 => Self::S24,
            Encoding::I32 => Self::S32,
            Encoding::F32 | Encoding::F64 => Self::F32,
        }
    }

    fn encoding(self) -> Encoding {
        match self {
            Self::S16 => Encoding::I16,
            Self::S24 => Encoding::I24,
            Self::S32 => Encoding::I32,
            Self::F32 => Encoding::F32,
        }
    }

    fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }
}

pub fn run(args: &Args) -> Result<()> {
    check_call(args)?;
    let mut events = Events::open(args.events.as_deref(), args.force)?;
    let Some(piped) = open_input(args)? else {
        say!("warning: standard input is empty, so nothing was written");
        return Ok(());
    };
    let &Layout { rate, channels, encoding, format: file_format, .. } = piped.layout();
    let format = RawFormat::holding(encoding);
    let options = StreamOptions { slots: args.slots, delay_ms: args.delay };
    let stream = Stream::new(rate, channels, &options).context("standard input")?;
    let delay_seconds = stream.delay() as f64 / f64::from(rate);
    let input = Input::start(piped)?;
    let output = match &args.output {
        Some(folder) => Output::files(folder, args.slots, rate, file_format, args.force)?,
        None => Output::standard(format.encoding()),
    };
    if !args.quiet {
        let place = args.output.as_ref().map_or(format!("raw {} on standard output", format.name()), |folder| {
            one_line(&folder.join("slot-*.wav").to_string_lossy())
        });
        let slots = counted(args.slots, "slot");
        say!("Separating {channels} microphones at {rate} Hz into {slots}, as {place}.");
    }
    // A file can wait, so its result must not depend on the machine's speed.
    let pace = (!stdin_is_file()).then(|| Pace::new(delay_seconds));
    let begun = events.begin(rate, channels, &format.name(), args.slots, delay_seconds);
    match begun.and_then(|()| separate(stream, rate, &input, pace, output, events)) {
        Err(error) if is_closed_pipe(&error) => Ok(()),
        outcome => outcome,
    }
}

/// Refuses what can be refused before any input has come.
fn check_call(args: &Args) -> Result<()> {
    let wrong = |problem: &str| WrongCall(problem.to_owned());
    ensure!(
        !io::stdin().is_terminal(),
        wrong("the sound is read from standard input; pipe it in, as in `unmix help stream`")
    );
    if let Some(folder) = &args.output {
        return check_folder(folder, args.force);
    }
    ensure!(
        !io::stdout().is_terminal(),
        wrong("raw samples are not written to a terminal; pipe them to a program or a file, or give -o DIR")
    );
    ensure!(
        args.events.as_ref().is_none_or(|path| path.as_os_str() != "-"),
        wrong("the samples and the events cannot both go to standard output; give -o DIR, or a file for the events")
    );
    Ok(())
}

/// `None` if the input is empty.
fn open_input(args: &Args) -> Result<Option<Piped<io::Stdin>>> {
    let opening = piped::open(io::stdin()).map_err(|cause| match cause {
        Cause::Unsupported(what) => {
            anyhow::anyhow!("{what} cannot be streamed; decode it with `ffmpeg -i FILE -f wav -`")
        }
        other => other.into(),
    });
    match (opening.context("standard input")?, args.rate.zip(args.channels)) {
        (Opening::Empty, Some(_)) => Ok(None),
        (Opening::Empty, None) => anyhow::bail!("standard input is empty"),
        (Opening::Raw(_), None) => {
            Err(WrongCall("standard input has no WAV header, so give --rate and --channels".into()).into())
        }
        (Opening::Raw(raw), Some((rate, channels))) => {
            Ok(Some(raw.with_layout(args.format.unwrap_or(RawFormat::S16).encoding(), channels, rate)))
        }
        (Opening::Wav(piped), _) => {
            let &Layout { rate, channels, encoding, .. } = piped.layout();
            let format = RawFormat::holding(encoding);
            if args.rate.is_some_and(|given| given != rate)
                || args.channels.is_some_and(|given| given != channels)
                || args.format.is_some_and(|given| given != format)
            {
                let (channels, format) = (counted(channels, "channel"), format.name());
                say!("warning: the WAV header says {channels} of {format} at {rate} Hz, which replaces the options");
            }
            Ok(Some(piped))
        }
    }
}

fn separate(
    mut stream: Stream,
    rate: u32,
    input: &Input,
    mut pace: Option<Pace>,
    mut output: Output,
    mut events: Events,
) -> Result<()> {
    let mut deliver = |streamed: Streamed, seconds: f64| -> Result<()> {
        if output.write(streamed.tracks.view())? {
            events.warn(seconds, "the output is clipped at full scale; lower the gain, or use the format f32")?;
        }
        streamed.events.iter().try_for_each(|event| events.tell(event))
    };
    let ending = loop {
        let block = match input.next() {
            Ok(block) => block,
            Err(ending) => break ending,
        };
        let started = Instant::now();
        let streamed = stream.push(block.view())?;
        if let Some(pace) = &mut pace {
            stream.hurry(pace.is_behind(started.elapsed().as_secs_f64(), block.ncols() as f64 / f64::from(rate)));
        }
        deliver(streamed, stream.seconds())?;
    };
    // What was read is written, even if the input then failed.
    let seconds = stream.seconds();
    deliver(stream.finish(), seconds)?;
    if let stray @ 1.. = ending.context("standard input")? {
        events.warn(seconds, &format!("the input ends within a frame, so {} went unused", counted(stray, "byte")))?;
    }
    events.end(seconds)
}
