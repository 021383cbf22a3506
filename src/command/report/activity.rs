//! Who sounds when, from the tracks' levels.

use std::ops::Range;

use super::spectrogram::quantile;

/// A source sounds while its power is within 23 dB of its own loud moments ...
const UNDER_OWN: f32 = 0.005;
/// ... and within 15 dB of the mixture's, which the trace of another source in its track is not.
const UNDER_MIXTURE: f32 = 0.03;
/// In seconds: a gap between words is no pause.
const SHORTEST_PAUSE: f32 = 0.3;
/// In seconds: less than a syllable is no sound.
const SHORTEST_SOUND: f32 = 0.1;

/// The runs of columns in which a track sounds, from its power and the mixture's in each column.
pub fn spans(track: &[f32], mixture: &[f32], column_seconds: f32) -> Vec<Range<usize>> {
    let floor = UNDER_OWN * quantile(track.to_vec(), 0.99);
    let seconds = |columns: usize| columns as f32 * column_seconds;
    let mut spans: Vec<Range<usize>> = Vec::new();
    for (column, (&power, &mixed)) in track.iter().zip(mixture).enumerate() {
        if power > floor.max(UNDER_MIXTURE * mixed) {
            match spans.last_mut() {
                Some(last) if seconds(column - last.end) < SHORTEST_PAUSE => last.end = column + 1,
                _ => spans.push(column..column + 1),
            }
        }
    }
    spans.retain(|span| seconds(span.len()) >= SHORTEST_SOUND);
    spans
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_between_words_are_bridged_and_bleed_and_clicks_left_out() {
        let (mut track, mut mixture) = (vec![1e-6; 1000], vec![1.0; 1000]);
        for sound in [100..200, 210..300, 500..502, 800..900] {
            track[sound].fill(1.0);
        }
        track[600..700].fill(0.1);
        mixture[600..700].fill(30.0);
        assert_eq!(spans(&track, &mixture, 0.01), [100..300, 800..900]);
        assert!(spans(&[0.0; 1000], &mixture, 0.01).is_empty());
    }
}
