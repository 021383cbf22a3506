//! Which microphone is each talker's own, and by how much it favours them.

use ndarray::{Array2, Axis};

use crate::assignment::best_assignment;

/// The power that sources who are not located may have, in talkers. A channel that hears none of the talkers is not theirs.
const UNKNOWN: f64 = 0.3;

pub struct Placement {
    /// For each talker, the channel that is most theirs. No two share one, so some may have none.
    pub own: Vec<Option<usize>>,
    /// The median inter-channel level difference of two talkers at their own microphones, in dB. The microphones' gains and
    /// the talkers' levels cancel out of it, so it takes two talkers.
    pub contrast_db: Option<f32>,
}

impl Placement {
    /// From the talkers' powers, (talkers, channels), none of them zero.
    pub fn new(powers: &Array2<f64>) -> Self {
        let db = powers.mapv(|power| 10.0 * power.log10());
        // Among spare microphones, a talker's own is the one that they have most to themselves.
        let heard = powers.sum_axis(Axis(0)) + UNKNOWN / powers.ncols() as f64;
        let own = best_assignment((&db - &heard.mapv(|power| 10.0 * power.log10())).view());
        let owners: Vec<_> = own.iter().enumerate().filter_map(|(talker, &channel)| Some((talker, channel?))).collect();
        let pairs = (0..owners.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
        let contrast =
            |((a, at_a), (b, at_b))| (db[[a, at_a]] - db[[b, at_a]] + db[[b, at_b]] - db[[a, at_b]]) as f32 / 2.0;
        let mut contrasts: Vec<f32> = pairs.map(|(a, b)| contrast((owners[a], owners[b]))).collect();
        contrasts.sort_by(f32::total_cmp);
        Self { own, contrast_db: contrasts.get(contrasts.len() / 2).copied() }
    }
}
