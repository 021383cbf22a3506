//! The signal path for one block of sound, from levelled channels to sources at a microphone.
//!
//! ```text
//! WPE ─ rough separation ─ STFT ─ restricted PCA ─ ICA ─ align ─ refine ─ reverberate ─ inverse STFT
//! (full)       └──────────────────── guides ────────┴──────┴───────┘ (full)  (full)
//! ```
//!
//! Under `full`, all of it runs only on the band that holds sound, at a lower rate if that will do.

use ndarray::Array2;
use rayon::prelude::*;

use crate::diarization::activity::Evidence;
use crate::diarization::memory::Memory;
use crate::diarization::rough::{Effort, Prior, rough};
use crate::lanes::prelude::*;
use crate::separation::estimate::{self, Estimate};
use crate::separation::framing::{Framing, Situation, stride};
use crate::separation::ica::components::{Search, aligned_ica};
use crate::separation::reverberate::{Target, Wanted, early_sound, reverberate};
use crate::separation::treble::Treble;
use crate::separation::{pre_echo, refine, wpe};
use crate::stft::{Signals, Stft};
use crate::{Method, Options, Score};

/// The confidence in the guide at which its steering leaves the default ICA nothing to gain before the refinement.
const SETTLED: f32 = 0.7;
/// The rounds of the rough separation, and the frequency above which bins follow the highest ones below it.
const ROUNDS: usize = 2;
const ROUGH_HERTZ: f32 = 8000.0;
/// The ICA alone needs little more from it than the talkers' order.
const ORDERING_HERTZ: f32 = 3000.0;
/// The ICA alone starts from the principal directions, unless the confidence in the guide shows that talkers take turns:
/// a rare one is then not among them.
const TAKING_TURNS: f32 = 0.5;

/// The separated sources, not yet at any microphone.
pub struct Sources<S: Simd> {
    framing: Framing<S>,
    stft: Stft<S>,
    /// The estimates reach this high, and `stft` is narrowed to it.
    top_hertz: Option<f32>,
    estimates: Vec<Estimate<S>>,
    /// Which of the recording's talkers each source is.
    pub talkers: Vec<usize>,
    /// When each speaks.
    pub evidence: Evidence,
}

/// Whether the stages around the ICA run. With no room, the ICA's model is exact and none of them can better it.
pub fn is_full(options: &Options, room: bool) -> bool {
    options.method == Method::Full && (room || options.dereverb)
}

/// Separates `mix`, (channels, samples), whose channels are independent and of about unit power.
pub fn separate<S: Simd>(
    framing: Framing<S>,
    mix: &dyn Signals,
    options: &Options,
    situation: Situation,
    prior: &Prior,
    memory: &mut Memory<S>,
) -> Sources<S> {
    let (simd, channels, top_hertz) = (framing.simd, mix.channels(), situation.hertz());
    let (full, narrow) = (is_full(options, situation.room), framing.narrowed(top_hertz));
    let (effort, hertz) = match options.method {
        Method::Full => (Effort { talkers: usize::MAX, rounds: ROUNDS }, ROUGH_HERTZ),
        Method::Ica => (Effort { talkers: channels, rounds: 0 }, ORDERING_HERTZ),
    };
    let drying = if options.dereverb {
        Some((top_hertz, wpe::Effort::THOROUGH))
    } else {
        // The room is taken out only to tell talkers apart, and one who is alone would get all of it back.
        (full && prior.expected() > 1).then_some((wpe::dry_hertz(channels), wpe::Effort::QUICK))
    };
    let (x, altered) = dry_band(framing, mix, top_hertz, drying, hertz);
    let (talkers, guide, evidence) = rough(simd, narrow.tracking(), &x, prior, memory, effort);
    drop(x);

    let sources = talkers.len();
    let stft = narrow.long(channels, sources, situation, options.window_ms);
    let x = stft.analyse_lowest(altered.as_ref().map_or(mix, |altered| altered), stft.tiles_below(top_hertz));
    drop(altered);
    let guide = guide.resampled(&stft);
    let mut estimates = if sources > channels {
        refine::refine_guide(simd, &stft, x, &guide)
    } else {
        let steers = full || guide.confidence() > TAKING_TURNS;
        let settled = if full && options.score == Score::default() { guide.confidence() / SETTLED } else { 0.0 };
        // A room limits what further sweeps gain, and without one twice as many pay.
        let effort = if situation.room || steers { 1.0 - settled.min(1.0).powi(2) } else { 2.0 };
        // Spare directions bring people who take turns 0.1 dB, and more if they move.
        let spare = effort.max(situation.motion);
        let search = Search { sources, score: options.score, guide: Some(&guide), steers, effort, spare };
        let demixers = aligned_ica(simd, &stft, &x, search);
        if full {
            refine::refine(simd, &stft, x, &demixers, &guide)
        } else {
            estimate::project_back(simd, x, &demixers, sources)
        }
    };
    guide.weigh(&mut estimates);
    Sources { framing, stft, top_hertz: situation.top_hertz, estimates, talkers, evidence }
}

/// The band of `mix` below `top_hertz`, after any `drying` up to a frequency. Returns its tiles in the tracking transform below
/// `hertz`; and its signals at the narrowed rate, unless those are `mix` itself.
fn dry_band<S: Simd>(
    framing: Framing<S>,
    mix: &dyn Signals,
    top_hertz: f32,
    drying: Option<(f32, wpe::Effort)>,
    hertz: f32,
) -> (Vec<Tile<S>>, Option<Array2<f32>>) {
    let stft = framing.narrowed(top_hertz).tracking();
    let is_altered = drying.is_some() || top_hertz.is_finite();
    let tiles = stft.tiles_below(if is_altered { top_hertz } else { hertz });
    let mut x = stft.widened(framing.rate, framing.length).analyse_lowest(mix, tiles);
    if let Some((hertz, effort)) = drying {
        wpe::dereverberate(framing.simd, &stft, &mut x, hertz, effort);
    }
    let signals = is_altered.then(|| stft.synthesise(&x));
    x.truncate(stft.tiles_below(hertz));
    (x, signals)
}

impl<S: Simd> Sources<S> {
    /// The length of the window in which they were separated.
    pub fn window_ms(&self) -> f32 {
        self.stft.window_ms()
    }

    /// The `wanted` sources at a microphone, made from source n's estimate at channel `references[n]`.
    pub fn heard_at(&self, target: &Target, references: &[usize], wanted: Wanted, options: &Options) -> Array2<f32> {
        let mut heard = self.with_treble(target, references, wanted, options);
        if !self.is_linear() {
            let (Framing { simd, rate, length }, present) = (self.framing, &target.present);
            let microphone = &target.signal.as_slice().unwrap_or_default()[present.clone()];
            let rows = heard.as_slice_mut().unwrap_or_default().par_chunks_mut(length);
            rows.for_each(|row| pre_echo::limit(simd, &mut row[present.clone()], microphone, rate));
        }
        heard
    }

    fn is_linear(&self) -> bool {
        self.estimates[0].gains.is_none()
    }

    fn with_treble(&self, target: &Target, references: &[usize], wanted: Wanted, options: &Options) -> Array2<f32> {
        let Some(hertz) = self.top_hertz else { return self.fitted(self.framing, target, references, wanted, options) };
        let treble = Treble::above(hertz, self.framing, target.signal);
        let stride = stride(self.framing.rate, hertz);
        let present = target.present.start.div_ceil(stride)..target.present.end.div_ceil(stride);
        let rest = Target { signal: &treble.rest(), present, channel: target.channel };
        treble.added_to(&self.fitted(self.framing.narrowed(hertz), &rest, references, wanted, options))
    }

    /// [`Self::heard_at`] in the band and at the rate of the estimates.
    fn fitted(
        &self,
        framing: Framing<S>,
        target: &Target,
        references: &[usize],
        wanted: Wanted,
        options: &Options,
    ) -> Array2<f32> {
        let dry = |wanted: Wanted| {
            let images =
                self.estimates.par_iter().map(|tile| wanted.of(framing.simd, tile.images(framing.simd, references)));
            self.stft.synthesise(&images.collect::<Vec<_>>())
        };
        if self.is_linear() && wanted.sources().iter().all(|&source| Some(references[source]) == target.channel) {
            dry(wanted)
        } else if options.dereverb {
            early_sound(framing, &dry(Wanted::Each(&(0..references.len()).collect::<Vec<_>>())), target, wanted)
        } else {
            reverberate(framing.simd, &self.stft, &self.estimates, references, target, wanted)
        }
    }
}
