//! Reading who speaks when from RTTM or from Audacity's labels, which are told apart by their content.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};

use crate::command::text::read_text;

/// RTTM's types of record other than `SPEAKER`.
const OTHER_TYPES: [&str; 13] = [
    "SPKR-INFO",
    "SEGMENT",
    "NOSCORE",
    "NO_RT_METADATA",
    "LEXEME",
    "NON-LEX",
    "NON-SPEECH",
    "FILLER",
    "EDIT",
    "IP",
    "SU",
    "CB",
    "A/P",
];
/// RTTM's empty field. It is also the id of labels, which name no recording.
pub const NOTHING: &str = "<NA>";
const RTTM_FORM: &str = "SPEAKER ID 1 START LENGTH <NA> <NA> NAME <NA> <NA>";

/// A turn as a file has it, in seconds.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// Counting from 1.
    pub line: usize,
    pub speaker: String,
    pub start: f64,
    pub end: f64,
}

pub struct TurnsFile {
    pub path: PathBuf,
    /// By the recording's id. None is empty.
    pub recordings: BTreeMap<String, Vec<Record>>,
}

impl TurnsFile {
    pub fn read(path: &Path) -> Result<Self> {
        let recordings = read_text(path).and_then(|text| parse(&text)).with_context(|| path.display().to_string())?;
        Ok(Self { path: path.to_owned(), recordings })
    }
}

fn parse(text: &str) -> Result<BTreeMap<String, Vec<Record>>> {
    let mut recordings = BTreeMap::<_, Vec<_>>::new();
    for (line, text) in (1..).zip(text.replace("\r\n", "\n").split(['\n', '\r'])) {
        // Files that were joined end to end have their byte order marks inside.
        let fields: Vec<_> = text.trim_start_matches('\u{feff}').split_whitespace().collect();
        let turn = turn(&fields).with_context(|| format!("line {line}"))?;
        // A label without a length marks a point, and is nobody's turn.
        if let Some((id, speaker, start, end)) = turn.filter(|(.., start, end)| start < end) {
            ensure!(!speaker.is_empty() && speaker != NOTHING, "line {line}: the turn has no speaker's name");
            recordings.entry(id.to_owned()).or_default().push(Record { line, speaker, start, end });
        }
    }
    Ok(recordings)
}

/// The id, speaker, start and end that a line has, if it is a turn.
fn turn<'a>(fields: &[&'a str]) -> Result<Option<(&'a str, String, f64, f64)>> {
    match *fields {
        [] => Ok(None),
        // Comments, and the line on which Audacity gives a label's frequencies.
        [first, ..] if first.starts_with(';') || first == "#" || first == "\\" => Ok(None),
        // But not a spreadsheet's #N/A in place of a start.
        [first, ref rest @ ..] if first.starts_with('#') && rest.first().and_then(|end| number(end)).is_none() => {
            Ok(None)
        }
        [kind, ..] if OTHER_TYPES.iter().any(|other| kind.eq_ignore_ascii_case(other)) => Ok(None),
        [kind, ref rest @ ..] if kind.eq_ignore_ascii_case("SPEAKER") => match *rest {
            // A number in the orthography field means that a space in the id or in a time has shifted the fields.
            [id, _channel, start, length, spelling, _kind, ref name @ ..] if number(spelling).is_none() => {
                let start = seconds(start, "start")?;
                Ok(Some((id, speaker(name)?, start, start + seconds(length, "length")?)))
            }
            _ => bail!("its fields are not those of RTTM, {RTTM_FORM}, with no space in the id"),
        },
        [start, end, ref name @ ..] if number(start).is_some() => {
            let (start, end) = (seconds(start, "start")?, seconds(end, "end")?);
            ensure!(start <= end, "the turn ends at {end} s, before its start at {start} s");
            Ok(Some((NOTHING, name.join(" "), start, end)))
        }
        _ => bail!("this is neither RTTM ({RTTM_FORM}) nor a label (START END NAME), with times in seconds"),
    }
}

/// The name in a record's last fields. It may have been typed with spaces, and the confidence and the lookahead time
/// after it may be missing.
fn speaker(mut fields: &[&str]) -> Result<String> {
    let is_fraction = |field: &str| field.contains(['.', ',']) && number(field).is_some();
    for _ in 0..2 {
        if let [name @ .., last] = fields
            && !name.is_empty()
            && (last.eq_ignore_ascii_case(NOTHING) || is_fraction(last))
        {
            fields = name;
        }
    }
    let has_stray = fields.len() > 1 && fields.iter().any(|field| field.contains(NOTHING));
    ensure!(!has_stray, "it has more fields than RTTM, {RTTM_FORM}");
    Ok(fields.join(" "))
}

fn number(field: &str) -> Option<f64> {
    field.replace(',', ".").parse().ok().filter(|number: &f64| number.is_finite())
}

fn seconds(field: &str, what: &str) -> Result<f64> {
    // Without the sign of "-0.000".
    let seconds = number(field).filter(|&seconds| seconds >= 0.0).map(f64::abs);
    seconds.with_context(|| format!("the {what}, '{field}', is not a number of seconds from 0 up"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn only(text: &str) -> (String, f64, f64) {
        let records: Vec<_> = parse(text).unwrap().into_values().flatten().collect();
        let [Record { speaker, start, end, .. }] = &records[..] else { panic!("{text}: {records:?}") };
        (speaker.clone(), *start, *end)
    }

    #[test]
    fn a_turn_is_the_same_however_it_was_saved_or_typed() {
        for text in [
            "SPEAKER take 1 1.5 2.25 <NA> <NA> Speaker 1 <NA> <NA>",
            ";; by hand\r\rSPKR-INFO take 1 <NA> <NA> <NA> unknown a <NA>\rspeaker take 1 1,5 2,25 <NA> <NA> Speaker 1\r",
            "\u{feff} SPEAKER\ttake  1\t1.50\u{a0}2.250 <NA> <NA> Speaker 1 0.93 <NA> \r\n\r\n",
            "1,500000\t3,750000\tSpeaker 1\r\n\\\t100,0\t2000,0\r\n5\t5\ta marker\r\n6\t6\t\r\n",
            "1.5 3.75  Speaker 1 ",
        ] {
            assert_eq!(only(text), ("Speaker 1".into(), 1.5, 3.75), "{text}");
        }
        assert_eq!(only("SPEAKER take 1 0 1 <NA> <NA> 1.5 <NA> <NA>").0, "1.5");
    }

    #[test]
    fn a_broken_line_is_named_with_its_cause() {
        for (line, cause) in [
            ("SPEAKER take 1 1.5 <NA> <NA> anna <NA> <NA>", "the length, '<NA>'"),
            ("SPEAKER take 1 -1 2 <NA> <NA> anna <NA> <NA>", "the start, '-1'"),
            ("SPEAKER take 1 1 nan <NA> <NA> anna <NA> <NA>", "the length, 'nan'"),
            ("SPEAKER take 2 1 1.5 2 <NA> <NA> anna <NA> <NA>", "no space in the id"),
            ("SPEAKER take 1 1.5 2 <NA> <NA> <NA> <NA> <NA>", "no speaker's name"),
            ("SPEAKER a 1 1 2 <NA> <NA> anna <NA> <NA>SPEAKER a 1 3 2 <NA> <NA> ben <NA> <NA>", "more fields"),
            ("3\t2\tanna", "before its start"),
            ("1\t2\t", "no speaker's name"),
            ("#N/A\t2\tanna", "neither RTTM"),
            ("0:01\t0:02\tanna", "neither RTTM"),
        ] {
            let message = format!("{:#}", parse(&format!("\r\n# two\r\n{line}")).unwrap_err());
            assert!(message.starts_with("line 3: ") && message.contains(cause), "{message}");
        }
    }

    proptest! {
        #[test]
        fn any_text_gives_turns_with_a_length_or_an_error(text in "((SPEAKER|<NA>|-?[0-9][.,]?[0-9]?|é)[ \t\r\n]){0,30}") {
            for record in parse(&text).into_iter().flatten().flat_map(|(_, records)| records) {
                prop_assert!(0.0 <= record.start && record.start < record.end && !record.speaker.is_empty());
            }
        }
    }
}
