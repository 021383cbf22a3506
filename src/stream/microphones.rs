//! The microphone at which each talker of a stream is given: their own among close microphones, and else the first.

use ndarray::Axis;

use super::slots::is_firm;
use crate::diarization::Diarization;
use crate::separation::placement::Placement;
use crate::statistics::argmax;

/// From this contrast on, talkers have microphones of their own.
const OWN_DB: f32 = 4.0;
/// A change of microphone is heard, so a talker who has one changes it only for so much.
const CHANGING_DB: f32 = 6.0;

/// For each talker, one of the sound `channels` of `all` that there are. Some are `settled` at one already.
pub fn choose(diarization: &Diarization, all: usize, channels: &[usize], settled: &[Option<usize>]) -> Vec<usize> {
    let levels = diarization.levels(all).select(Axis(1), channels);
    // Someone who may be a reflection takes nobody's microphone.
    let firm: Vec<usize> = (0..diarization.talkers()).filter(|&talker| is_firm(diarization, talker)).collect();
    let Placement { own, contrast_db } = Placement::new(&levels.select(Axis(0), &firm));
    let is_compact = diarization.is_compact();
    let microphone = |talker: usize| {
        let own = firm.iter().position(|&other| other == talker).and_then(|index| own[index]);
        let row = own.unwrap_or_else(|| argmax(levels.row(talker).iter().copied()));
        // A lone talker has nothing to cancel the gains against.
        let lead_db = contrast_db.unwrap_or(10.0 * (levels[[talker, row]] / levels[[talker, 0]]).log10() as f32);
        let settled = settled[talker].filter(|channel| channels.contains(channel));
        let (otherwise, least) = settled.map_or((channels[0], OWN_DB), |channel| (channel, CHANGING_DB));
        if !is_compact && lead_db > least { channels[row] } else { otherwise }
    };
    (0..diarization.talkers()).map(microphone).collect()
}
