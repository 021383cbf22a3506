//! Separates a recording block by block.

use ndarray::{Array1, Array2};

use super::conditioned::Conditioned;
use super::join::Joiner;
use super::plan::{Span, plan};
use super::render::Separated;
use super::routing::{Track, route};
use super::seats::Seats;
use super::{Block, Recording};
use crate::lanes::prelude::*;
use crate::pipeline::{self, Known};
use crate::separation::framing::Framing;
use crate::{Error, Method, Options, Summary};

/// The shares of the whole work that are done after the survey, and after the seats are found.
const SURVEYED: f32 = 0.03;
const SEATED: f32 = 0.3;
/// A block that answers for less than this repeats what its neighbours show of the seats.
const TELLING_SECONDS: f32 = 5.0;

pub struct Blocks<'a, S: Simd> {
    simd: S,
    conditioned: Conditioned<'a>,
    options: Options,
    progress: &'a (dyn Fn(f32) + Sync),
    spans: Vec<Span>,
    seats: Seats<S>,
    routing: Vec<Track>,
    /// The spans that have been handed to the joiner.
    done: usize,
    /// The latest block's.
    window_ms: f32,
    joiner: Joiner,
}

impl<'a, S: Simd> Blocks<'a, S> {
    pub fn new(
        simd: S,
        recording: &'a mut dyn Recording,
        options: &Options,
        progress: &'a (dyn Fn(f32) + Sync),
    ) -> Result<Self, Error> {
        let channels = recording.channels();
        options.check(channels)?;
        let conditioned = Conditioned::survey(simd, recording, |share| progress(share * SURVEYED))?;
        let survey = &conditioned.survey;
        let microphones = conditioned.survey.usable.len();
        survey.check()?;
        if let Some(microphone) = options.reference_microphone.filter(|microphone| !survey.live.contains(microphone)) {
            return Err(Error::SilentReference(microphone));
        }
        if let Some(sources) = options.sources.filter(|&sources| sources > microphones && options.method == Method::Ica)
        {
            return Err(Error::MoreSourcesThanMicrophones { sources, microphones });
        }
        // A signal on its way out takes a quarter of the memory of one on its way through the spectra.
        let sources = options.sources.unwrap_or(microphones.min(Options::MAX_SOURCES));
        let spans = plan(survey, channels.max(sources) + if options.images { sources * channels / 4 } else { 0 });
        let joiner = Joiner::new(survey.silences.clone());
        let seats = Seats::new(channels, None);
        let mut blocks = Self {
            simd,
            conditioned,
            options: options.clone(),
            progress,
            spans,
            seats,
            routing: Vec::new(),
            done: 0,
            window_ms: 0.0,
            joiner,
        };
        if blocks.spans.len() == 1 { blocks.separate_whole() } else { blocks.find_seats() }?;
        Ok(blocks)
    }

    pub fn summary(&self) -> Summary {
        Summary {
            microphones: self.routing.iter().map(|track| track.microphone).collect(),
            counted: self.options.sources.is_none(),
            window_ms: self.window_ms,
            warnings: self.conditioned.survey.warnings.clone(),
        }
    }

    fn framing(&self, span: &Span) -> Framing<S> {
        Framing { simd: self.simd, rate: self.conditioned.survey.rate, length: span.seen.len() }
    }

    /// A span's channels as recorded, and its own channels levelled.
    fn read(&mut self, index: usize) -> Result<(Array2<f32>, Array2<f32>), Error> {
        let needed_from = self.spans[index..].iter().map(|span| span.seen.start).min().unwrap_or(0);
        let recorded = self.conditioned.block(self.spans[index].seen.clone(), needed_from)?;
        let levelled = self.conditioned.survey.levelled(&recorded, &self.spans[index].channels);
        Ok((recorded, levelled))
    }

    /// A recording of one block needs no seats: its sources are its tracks.
    fn separate_whole(&mut self) -> Result<(), Error> {
        let (recorded, levelled) = self.read(0)?;
        let span = &self.spans[0];
        let survey = &self.conditioned.survey;
        let known = self.options.sources.map_or(Known::Nothing, Known::Count);
        let sources = pipeline::separate(self.framing(span), levelled, &self.options, known);
        self.window_ms = sources.window_ms();
        let powers = sources.powers();
        self.routing = route(
            survey,
            &self.options,
            (0..powers.nrows()).map(|source| vec![source]).collect(),
            &powers,
            &sources.onsets(),
        );
        let everywhere = |source: usize| {
            let mut all = Array1::zeros(recorded.nrows());
            span.channels.iter().zip(powers.row(source)).for_each(|(&channel, &power)| all[channel] = power);
            (source, all)
        };
        let members = (0..powers.nrows()).map(everywhere).collect();
        self.joiner
            .add(Separated { span, recorded, sources, members }.render(survey, &self.options, &self.routing), span);
        self.done = 1;
        Ok(())
    }

    fn find_seats(&mut self) -> Result<(), Error> {
        let told = self.options.sources.unwrap_or(1);
        if told <= self.conditioned.survey.usable.len() {
            self.first_pass(None)?;
        }
        if self.seats.seats.len() < told {
            self.first_pass(Some(told))?;
        }
        let (survey, seats) = (&self.conditioned.survey, &self.seats.seats);
        let groups = self.seats.grouped(self.options.sources);
        let powers = Array2::from_shape_fn((groups.len(), survey.usable.len()), |(group, k)| {
            groups[group]
                .iter()
                .map(|&seat| seats[seat].powers()[survey.usable[k]] * seats[seat].turns.len() as f64)
                .sum()
        });
        let onsets: Vec<usize> = groups.iter().map(|group| seats[group[0]].turns[0].start).collect();
        self.routing = route(survey, &self.options, groups, &powers, &onsets);
        self.separate_next()
    }

    fn first_pass(&mut self, forced: Option<usize>) -> Result<(), Error> {
        self.seats = Seats::new(self.conditioned.survey.rms.len(), forced);
        let fullest =
            (0..self.spans.len()).max_by_key(|&index| (self.spans[index].channels.len(), self.spans[index].own.len()));
        for index in 0..self.spans.len() {
            let span = self.spans[index].clone();
            if Some(index) == fullest
                || (span.channels.len() > 1 && self.conditioned.survey.seconds(span.own.len()) >= TELLING_SECONDS)
            {
                let framing = self.framing(&span);
                let (_, levelled) = self.read(index)?;
                self.seats.observe(framing, &levelled, &span);
            }
            self.report(SURVEYED, SEATED, &span);
        }
        Ok(())
    }

    fn separate_next(&mut self) -> Result<(), Error> {
        let (recorded, levelled) = self.read(self.done)?;
        let span = &self.spans[self.done];
        let framing = self.framing(span);
        let most = if self.options.method == Method::Ica { span.channels.len() } else { usize::MAX };
        let (present, guide) = self.seats.recognise(framing, &levelled, span, most);
        let sources = pipeline::separate(framing, levelled, &self.options, Known::Guide(&guide));
        self.window_ms = sources.window_ms();
        let members = present.into_iter().map(|seat| (seat, self.seats.seats[seat].powers())).collect();
        self.joiner.add(
            Separated { span, recorded, sources, members }.render(
                &self.conditioned.survey,
                &self.options,
                &self.routing,
            ),
            span,
        );
        self.report(SEATED, 1.0, span);
        self.done += 1;
        Ok(())
    }

    fn report(&self, from: f32, to: f32, span: &Span) {
        (self.progress)(from + (to - from) * span.own.end as f32 / self.conditioned.survey.length as f32);
    }
}

impl<S: Simd> Iterator for Blocks<'_, S> {
    type Item = Result<Block, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(block) = self.joiner.next() {
                return Some(Ok(block));
            } else if self.done == self.spans.len() {
                (self.progress)(1.0);
                return None;
            } else if let Err(error) = self.separate_next() {
                self.done = self.spans.len();
                return Some(Err(error));
            }
        }
    }
}
