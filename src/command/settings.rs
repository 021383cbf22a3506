//! The options that decide a result: as the command line takes them and `unmix.json` keeps them.
//! Microphones count from 1, through all the files' channels in order.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use super::{
    annotation::{Annotation, Annotations},
    arguments::{Choice, WrongCall, one_of, within},
    microphones::{Channels, Microphones},
    text::distinct,
};
use crate::{DebleedOptions, Layout, Method, Options, Score, audio::Format};

/// The help's heading for the options that few recordings need.
const TUNING: &str = "Tuning";
const TRANSCRIPTION: &str = "Speakers and transcription";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
pub struct Settings {
    /// The number of talkers or instruments [default: count them]
    #[arg(short = 'n', long, value_name = "N", value_parser = within(1..=Options::MAX_SOURCES, "sources"))]
    pub sources: Option<usize>,
    /// How to separate
    #[arg(long, help_heading = TUNING, value_parser = one_of::<Method>(), default_value = Method::default().spelled())]
    pub method: Method,
    /// What the ICA assumes of a source; on speech and music all three do about as well
    #[arg(long, help_heading = TUNING, value_parser = one_of::<Score>(), default_value = Score::default().spelled())]
    pub score: Score,
    /// Also take out the room's reverberation, so that the tracks sound nearer
    #[arg(long)]
    pub dereverb: bool,
    /// Give every track as microphone K hears it [default: the first usable one, or each source's own]
    #[arg(long, value_name = "K")]
    pub ref_mic: Option<usize>,
    /// Give every track a channel for each microphone, as for keeping a stereo picture
    #[arg(long)]
    pub images: bool,
    /// The analysis window in milliseconds; shorter suits people who move [default: chosen from the recording]
    #[arg(long = "window", help_heading = TUNING, value_name = "MS", value_parser = within(Options::WINDOWS_MS, "ms"))]
    pub window_ms: Option<f32>,
    /// How the microphones were placed [default: found from the recording]
    #[arg(long, value_parser = one_of::<Layout>())]
    #[serde(default)]
    pub layout: Option<Layout>,
    #[command(flatten)]
    #[serde(flatten)]
    pub microphones: Microphones,
    #[command(flatten)]
    #[serde(flatten)]
    pub transcription: Transcription,
    /// How the tracks' samples are stored [default: f32]
    #[arg(long, value_parser = one_of::<Format>())]
    pub format: Option<Format>,
    /// Also write a page to see and hear the result in a browser
    #[arg(long)]
    pub report: bool,
    /// With this the bleed is taken out instead, and the options of a separation are at their defaults.
    #[arg(skip)]
    #[serde(default)]
    pub debleed: Option<Debleeding>,
}

// The options for who speaks when. A doc comment here would become the command's help.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub struct Transcription {
    /// Who speaks when: an RTTM or Audacity labels, a folder of NAME.rttm, or with no PATH NAME.rttm beside the recording
    #[arg(long, help_heading = TRANSCRIPTION, value_name = "PATH")]
    #[serde(skip)]
    pub turns: Option<Option<PathBuf>>,
    /// Name the tracks in their order, such as Anna,Ben
    #[arg(long, help_heading = TRANSCRIPTION, value_name = "LIST", value_delimiter = ',', value_parser = name)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
    /// Also cut the speech into clips/ for a speech recogniser, and list them in segments.json
    #[arg(long, help_heading = TRANSCRIPTION)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub clips: bool,
}

/// A name as a file of turns would give it back.
fn name(text: &str) -> Result<String, std::convert::Infallible> {
    Ok(text.split_whitespace().collect::<Vec<_>>().join(" "))
}

impl Transcription {
    pub fn annotations(&self) -> anyhow::Result<Option<Annotations>> {
        self.turns.as_ref().map(|path| Annotations::at(path.as_deref())).transpose()
    }

    fn check(&self, sources: Option<usize>) -> Result<(), WrongCall> {
        let names: Vec<_> = self.names.iter().filter(|name| !name.is_empty()).cloned().collect();
        if let Some((twice, _)) = names.iter().zip(distinct(names.clone())).find(|(name, apart)| *name != apart) {
            return Err(WrongCall(format!("--names has {twice} twice")));
        }
        match sources.filter(|&sources| sources < self.names.len()) {
            Some(sources) => Err(WrongCall(format!("--names has more names than -n {sources} gives tracks"))),
            None => Ok(()),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Debleeding {
    pub strength_db: Option<f32>,
    /// The microphones that have a strength of their own.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub microphone_strengths_db: BTreeMap<usize, f32>,
    pub together: Vec<Channels>,
    pub removed: bool,
}

/// [`Debleeding`] as the command line gives it.
#[derive(clap::Args)]
pub struct DebleedingArgs {
    /// Take the bleed down by at most this many dB, or with 2=12 that in microphone 2; may be repeated [default: as far as possible]
    #[arg(long = "strength", value_name = "[K=]DB", value_parser = strength)]
    strengths: Vec<(Option<Channels>, f32)>,
    /// Microphones on one performer, such as 3-4, which are not to clean each other; give it once for each group
    #[arg(long, value_name = "LIST")]
    together: Vec<Channels>,
    /// Also write what was taken out, into removed/, to hear that it is only bleed
    #[arg(long)]
    removed: bool,
}

fn strength(text: &str) -> Result<(Option<Channels>, f32), String> {
    let (list, db) = text.split_once('=').map_or((None, text), |(list, db)| (Some(list), db));
    Ok((list.map(str::parse).transpose()?, within(DebleedOptions::STRENGTHS_DB, "dB")(db)?))
}

impl DebleedingArgs {
    pub fn settings(&self) -> Result<Debleeding, WrongCall> {
        let mut settings = Debleeding { together: self.together.clone(), removed: self.removed, ..Default::default() };
        for (microphones, db) in &self.strengths {
            if microphones.is_none() && settings.strength_db.replace(*db).is_some() {
                return Err(WrongCall("--strength is given twice; for one microphone, write it as 2=12".into()));
            }
            for &number in microphones.iter().flat_map(Channels::numbers) {
                if settings.microphone_strengths_db.insert(number, *db).is_some() {
                    return Err(WrongCall(format!("--strength is given twice for microphone {number}")));
                }
            }
        }
        Ok(settings)
    }
}

impl Debleeding {
    /// The most by which the bleed in a microphone is taken down.
    pub fn strength_db_of(&self, microphone: usize) -> Option<f32> {
        self.microphone_strengths_db.get(&microphone).copied().or(self.strength_db)
    }

    /// Whether two microphones are on one performer.
    pub fn are_together(&self, a: usize, b: usize) -> bool {
        a == b || self.together.iter().any(|group| group.numbers().contains(&a) && group.numbers().contains(&b))
    }
}

/// What the library is to do. Its options count the picked microphones from 0.
pub enum Task {
    Separate(Options),
    /// With the strengths of single microphones.
    Debleed(DebleedOptions, BTreeMap<usize, f32>),
}

impl Settings {
    pub fn task(&self, annotation: Option<&Annotation>) -> Result<Task, WrongCall> {
        self.transcription.check(self.sources)?;
        let turns = annotation.map(|given| given.turns.clone());
        match &self.debleed {
            Some(debleeding) => Ok(Task::Debleed(
                DebleedOptions { turns, ..self.debleed_options(debleeding)? },
                self.strengths(debleeding)?,
            )),
            None => Ok(Task::Separate(Options { turns, ..self.options()? })),
        }
    }

    /// As `unmix.json` has them, where a separation's format is spelt out whether it was given or not. Given turns
    /// are stored apart, since it is their content that counts.
    pub fn as_stored(&self) -> Self {
        let transcription = Transcription { turns: None, ..self.transcription.clone() };
        Self { format: self.format.or(self.debleed.is_none().then(Format::default)), transcription, ..self.clone() }
    }

    fn options(&self) -> Result<Options, WrongCall> {
        if self.dereverb && self.method != Method::Full {
            return Err(WrongCall("--dereverb needs --method full".into()));
        }
        Ok(Options {
            turns: None,
            sources: self.sources,
            method: self.method,
            score: self.score,
            dereverb: self.dereverb,
            reference_microphone: self.ref_mic.map(|number| self.index("--ref-mic", number)).transpose()?,
            images: self.images,
            window_ms: self.window_ms,
            layout: self.layout,
        })
    }

    fn debleed_options(&self, debleeding: &Debleeding) -> Result<DebleedOptions, WrongCall> {
        let indices = |group: &Channels| match group.numbers() {
            [only] => Err(WrongCall(format!("--together {only} is no group: give two or more, such as 3-4 or 1,5"))),
            numbers => numbers.iter().map(|&number| self.index("--together", number)).collect(),
        };
        Ok(DebleedOptions {
            turns: None,
            strength_db: debleeding.strength_db,
            together: debleeding.together.iter().map(indices).collect::<Result<_, _>>()?,
            removed: debleeding.removed,
        })
    }

    fn strengths(&self, debleeding: &Debleeding) -> Result<BTreeMap<usize, f32>, WrongCall> {
        let strengths = debleeding.microphone_strengths_db.iter();
        strengths.map(|(&number, &db)| Ok((self.index("--strength", number)?, db))).collect()
    }

    /// The library's index of the microphone that `option` calls `number`.
    fn index(&self, option: &str, number: usize) -> Result<usize, WrongCall> {
        let (index, problem) = match self.microphones.numbers() {
            Some(picked) => (picked.iter().position(|&picked| picked == number), "it is not among --channels"),
            None => (number.checked_sub(1), "microphones count from 1"),
        };
        index.ok_or_else(|| WrongCall(format!("{option} {number} is no microphone: {problem}")))
    }
}
