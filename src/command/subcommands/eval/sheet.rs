//! The scores of `unmix eval`, as a table or as JSON.

use serde::Serialize;
use serde_json::json;

use crate::command::{
    evaluation::{Comparison, Match, Sound},
    present::columns,
    text::one_line,
};
use crate::metrics::DiarizationError;

const FORMAT_VERSION: u32 = 1;
/// Each figure's key in JSON and heading in the table, in the order of [`figures`].
const FIGURES: [(&str, &str); 7] = [
    ("sdr", "SDR"),
    ("sir", "SIR"),
    ("sar", "SAR"),
    ("si_sdr", "SI-SDR"),
    ("sdr_improvement", "SDRi"),
    ("sir_improvement", "SIRi"),
    ("si_sdr_improvement", "SI-SDRi"),
];

/// In dB; the improvements are missing where there is no mixture, and all where there is no track.
#[derive(Default)]
struct Figures([Option<f64>; FIGURES.len()]);

impl Serialize for Figures {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(FIGURES.iter().map(|(key, _)| key).zip(self.0))
    }
}

fn figures(&Match { scores, unprocessed, .. }: &Match) -> Figures {
    Figures([
        Some(scores.sdr),
        Some(scores.sir),
        Some(scores.sar),
        Some(scores.si_sdr),
        unprocessed.map(|before| scores.sdr - before.sdr),
        unprocessed.map(|before| scores.sir - before.sir),
        unprocessed.map(|before| scores.si_sdr - before.si_sdr),
    ])
}

#[derive(Serialize)]
struct Row {
    reference: String,
    track: Option<String>,
    microphone: Option<usize>,
    /// The seconds by which the track was late, and was moved before it was scored.
    delay: Option<f64>,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Clone, Copy, Serialize)]
pub struct Diarization {
    error_rate: f64,
    #[serde(flatten)]
    seconds: DiarizationError,
}

impl From<DiarizationError> for Diarization {
    fn from(seconds: DiarizationError) -> Self {
        Self { error_rate: seconds.rate(), seconds }
    }
}

/// One recording's scores.
#[derive(Default, Serialize)]
pub struct Entry {
    name: String,
    sources: Vec<Row>,
    pub diarization: Option<Diarization>,
    pub notes: Vec<String>,
}

impl Entry {
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    pub fn has_sources(&self) -> bool {
        !self.sources.is_empty()
    }

    pub fn of_tracks(name: &str, references: &[Sound], tracks: &[Sound], comparison: Comparison) -> Self {
        let rows = references.iter().zip(&comparison.matches).map(|(reference, matched)| Row {
            reference: reference.name(),
            track: matched.map(|matched| tracks[matched.track].name()),
            microphone: matched.map(|matched| matched.microphone),
            delay: matched.and_then(|matched| matched.delay),
            figures: matched.as_ref().map(figures).unwrap_or_default(),
        });
        Self { sources: rows.collect(), notes: comparison.notes, ..Self::new(name) }
    }
}

#[derive(Default)]
pub struct Sheet {
    pub recordings: Vec<Entry>,
    pub without_references: Vec<String>,
    pub failures: Vec<String>,
}

impl Sheet {
    fn rows(&self) -> impl Iterator<Item = &Row> {
        self.recordings.iter().flat_map(|entry| &entry.sources)
    }

    /// Over the sources that have a track.
    fn mean(&self) -> Figures {
        Figures(std::array::from_fn(|figure| {
            let values: Vec<f64> = self.rows().filter_map(|row| row.figures.0[figure]).collect();
            (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
        }))
    }

    fn missed(&self) -> usize {
        self.rows().filter(|row| row.track.is_none()).count()
    }

    /// Over all the speech, so that a long recording counts for more.
    fn total_diarization(&self) -> Option<Diarization> {
        let add = |a: DiarizationError, b: DiarizationError| DiarizationError {
            speech: a.speech + b.speech,
            missed: a.missed + b.missed,
            false_alarm: a.false_alarm + b.false_alarm,
            confusion: a.confusion + b.confusion,
        };
        self.recordings.iter().filter_map(|entry| Some(entry.diarization?.seconds)).reduce(add).map(Into::into)
    }

    pub fn json(&self) -> serde_json::Result<String> {
        let sheet = json!({
            "format_version": FORMAT_VERSION,
            "recordings": self.recordings,
            "mean": self.mean(),
            "diarization": self.total_diarization(),
            "sources_without_track": self.missed(),
            "without_references": self.without_references,
            "failures": self.failures,
        });
        Ok(serde_json::to_string_pretty(&sheet)? + "\n")
    }

    fn table_of_tracks(&self) -> Option<String> {
        let line = |labels: [&str; 3], figures: &Figures| -> Vec<String> {
            let numbers = figures.0.iter().map(|figure| figure.map_or("-".into(), |db| format!("{db:.2}")));
            labels.into_iter().map(one_line).chain(numbers).collect()
        };
        let headings = ["recording", "reference", "track"].into_iter().chain(FIGURES.map(|(_, heading)| heading));
        let mut lines = vec![headings.map(String::from).collect()];
        for entry in &self.recordings {
            for (index, row) in entry.sources.iter().enumerate() {
                let name = if index == 0 { &entry.name } else { "" };
                lines.push(line([name, &row.reference, row.track.as_deref().unwrap_or("-")], &row.figures));
            }
        }
        let sources = self.rows().count();
        let missed = self.missed();
        let over = if missed == 0 { String::new() } else { format!("{} of {sources} sources", sources - missed) };
        lines.push(line(["mean, dB", &over, ""], &self.mean()));
        (sources > 0).then(|| columns(&lines, 3))
    }

    fn table_of_turns(&self) -> Option<String> {
        let line = |name: &str, Diarization { error_rate, seconds }| {
            let times = [seconds.missed, seconds.false_alarm, seconds.confusion, seconds.speech];
            let times = times.map(|time| format!("{time:.2} s"));
            [one_line(name), format!("{:.2}%", 100.0 * error_rate)].into_iter().chain(times).collect()
        };
        let mut lines =
            vec![["recording", "DER", "missed", "false alarm", "confused", "speech"].map(String::from).to_vec()];
        lines.extend(self.recordings.iter().filter_map(|entry| Some(line(&entry.name, entry.diarization?))));
        lines.push(line("all", self.total_diarization()?));
        Some(columns(&lines, 1))
    }

    pub fn table(&self) -> String {
        let tables: Vec<_> = self.table_of_tracks().into_iter().chain(self.table_of_turns()).collect();
        let notes = (self.recordings.iter())
            .flat_map(|entry| entry.notes.iter().map(|note| format!("note: {}: {note}", entry.name)));
        let skipped = self.without_references.iter().map(|name| format!("skipped: {name}: it has no references"));
        let failures = self.failures.iter().map(|failure| format!("failed: {failure}"));
        let remarks = notes.chain(skipped).chain(failures).map(|remark| one_line(&remark) + "\n");
        [tables.join("\n")].into_iter().chain(remarks).collect()
    }
}
