//! The statistics of a test: who counts, and each condition's mean with its 95% interval.

use std::collections::{BTreeMap, BTreeSet};

use statrs::{
    distribution::{ContinuousCDF, StudentsT},
    statistics::Statistics,
};

use super::{
    listener::{Answer, Listener},
    plan::{HIDDEN_REFERENCE, Kind, is_control},
};

/// BS.1534 leaves out a listener who rates the hidden reference under this ...
pub const REFERENCE_FLOOR: u8 = 90;
/// ... in more than this many per cent of the trials.
pub const MOST_MISSES_PERCENT: usize = 15;
/// The normal distribution's two-sided 95% point.
const Z_95: f64 = 1.959_964;

/// Estimates that belong in one chart, on a scale from 0 to 100.
pub struct Table {
    /// Its name in the CSV file.
    pub key: &'static str,
    pub title: &'static str,
    pub rows: Vec<Estimate>,
}

pub struct Estimate {
    pub label: String,
    pub is_control: bool,
    pub answers: usize,
    pub mean: f64,
    /// `None` for a single rating.
    pub interval: Option<(f64, f64)>,
}

/// In how many of their MUSHRA trials a listener missed the hidden reference, and how many they took.
pub fn misses(listener: &Listener) -> (usize, usize) {
    let ratings = || listener.counted_answers().filter_map(|answer| answer.ratings.get(HIDDEN_REFERENCE));
    (ratings().filter(|&&rating| rating < REFERENCE_FLOOR).count(), ratings().count())
}

pub fn is_reliable(listener: &Listener) -> bool {
    let (missed, trials) = misses(listener);
    100 * missed <= MOST_MISSES_PERCENT * trials
}

/// What the reliable listeners found.
pub fn tables(listeners: &[&Listener]) -> Vec<Table> {
    let answers =
        listeners.iter().filter(|listener| is_reliable(listener)).flat_map(|listener| listener.counted_answers());
    let (rated, chosen): (Vec<_>, Vec<_>) = answers.partition(|answer| answer.kind == Kind::Mushra);

    // A system that was spared the hardest scenes would look better than it is beside the others.
    let systems: BTreeSet<_> =
        rated.iter().flat_map(|answer| answer.ratings.keys()).filter(|name| !is_control(name)).collect();
    let has_all = |answer: &&Answer| systems.iter().all(|&system| answer.ratings.contains_key(system));
    let mut shared: Vec<_> = rated.iter().copied().filter(has_all).collect();
    if shared.len() == rated.len() {
        shared.clear();
    }
    let tables = [
        Table { key: "mushra", title: "Mean rating, over all trials", rows: means(&rated) },
        Table { key: "mushra-shared", title: "Mean rating, over the trials with every system", rows: means(&shared) },
        Table { key: "preference", title: "Preference, in per cent of the choices", rows: preferences(&chosen) },
    ];
    tables.into_iter().filter(|table| !table.rows.is_empty()).collect()
}

/// Each condition's mean ± t · s / √n over its n ratings, cut off at the scale's ends, best first.
fn means(answers: &[&Answer]) -> Vec<Estimate> {
    let mut ratings = BTreeMap::<_, Vec<f64>>::new();
    for (condition, &rating) in answers.iter().flat_map(|answer| &answer.ratings) {
        ratings.entry(condition).or_default().push(rating.into());
    }
    let estimate = |(condition, ratings): (&String, Vec<f64>)| {
        let count = ratings.len() as f64;
        let mean = (&ratings).mean();
        let t = StudentsT::new(0.0, 1.0, count - 1.0).ok().map(|student| student.inverse_cdf(0.975));
        let interval = t
            .map(|t| t * (&ratings).std_dev() / count.sqrt())
            .map(|half| ((mean - half).max(0.0), (mean + half).min(100.0)));
        Estimate { label: condition.clone(), is_control: is_control(condition), answers: ratings.len(), mean, interval }
    };
    let mut rows: Vec<_> = ratings.into_iter().map(estimate).collect();
    rows.sort_by(|a, b| b.mean.total_cmp(&a.mean));
    rows
}

/// For each two systems, how often either was preferred, and how often neither.
fn preferences(answers: &[&Answer]) -> Vec<Estimate> {
    let mut pairs = BTreeMap::<_, [usize; 3]>::new();
    for answer in answers {
        if let [(first, &is_first), (second, &is_second)] = answer.ratings.iter().collect::<Vec<_>>()[..] {
            let outcome = [is_first, is_second].iter().position(|&chosen| chosen > 0).unwrap_or(2);
            pairs.entry((first, second)).or_default()[outcome] += 1;
        }
    }
    let shares = |((first, second), counts): ((&String, &String), [usize; 3])| {
        let labels = [
            format!("{first} over {second}"),
            format!("{second} over {first}"),
            format!("neither {first} nor {second}"),
        ];
        let rows = labels.into_iter().enumerate();
        rows.map(move |(outcome, label)| Estimate {
            is_control: outcome == 2,
            ..share(label, counts[outcome], counts.iter().sum())
        })
    };
    pairs.into_iter().flat_map(shares).collect()
}

/// `count` of `total` in per cent, with Wilson's score interval.
fn share(label: String, count: usize, total: usize) -> Estimate {
    let p = count as f64 / total as f64;
    let n = total as f64;
    let pull = Z_95 * Z_95 / n;
    let centre = (p + pull / 2.0) / (1.0 + pull);
    let half = Z_95 * (p * (1.0 - p) / n + pull / (4.0 * n)).sqrt() / (1.0 + pull);
    let interval = Some((100.0 * (centre - half).max(0.0), 100.0 * (centre + half)));
    Estimate { label, is_control: false, answers: total, mean: 100.0 * p, interval }
}
