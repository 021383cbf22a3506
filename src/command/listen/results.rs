//! The statistics of a test: each condition's mean with its 95% interval.

use std::collections::{BTreeMap, BTreeSet};

use statrs::{
    distribution::{ContinuousCDF, StudentsT},
    statistics::Statistics,
};

use super::{
    listener::{Answer, Listener},
    plan::{Kind, is_control},
};

/// The normal distribution's two-sided 95% point.
const Z_95: f64 = 1.959_964;

/// Estimates that belong in one chart, on a scale from 0 to 100.
pub struct Table {
    /// Its name in the CSV file.
    pub key: &'static str,
    pub title: &'static str,
    /// Why its rows must not be taken for a ranking.
    pub caution: Option<&'static str>,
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

/// What these listeners found.
pub fn tables<'a>(listeners: impl Iterator<Item = &'a Listener>) -> Vec<Table> {
    let answers = listeners.flat_map(Listener::counted_answers).map(|(_, answer)| answer);
    let (rated, chosen): (Vec<_>, Vec<_>) = answers.partition(|answer| answer.kind == Kind::Mushra);

    // A system that is missing from the hardest trials would have too high a mean.
    let systems: BTreeSet<_> =
        rated.iter().flat_map(|answer| answer.ratings.keys()).filter(|name| !is_control(name)).collect();
    let has_all = |answer: &&Answer| systems.iter().all(|&system| answer.ratings.contains_key(system));
    let shared: Vec<_> = rated.iter().copied().filter(has_all).collect();
    let caution = match shared.len() {
        count if count == rated.len() => None,
        0 => Some("No trial has every system. These means are over different sounds, and do not rank the systems."),
        _ => Some(
            "Some trials lack a system, so these means are over different sounds. Compare the systems in the next table.",
        ),
    };
    let tables = [
        Table { key: "mushra", title: "Mean rating, over all trials", caution, rows: means(&rated) },
        Table {
            key: "mushra-shared",
            title: "Mean rating, over the trials with every system",
            caution: None,
            rows: if caution.is_some() { means(&shared) } else { Vec::new() },
        },
        Table {
            key: "preference",
            title: "Preference, in per cent of the choices",
            caution: None,
            rows: preferences(&chosen),
        },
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
