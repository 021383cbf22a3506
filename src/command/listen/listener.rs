//! One listener: the order in which they get the trials and the items, and what they answered.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use super::plan::{Kind, Plan, Trial};

pub const LONGEST_NAME: usize = 80;
pub const LONGEST_COMMENT: usize = 2000;
/// In seconds: an item counts as played once it has been heard for this long.
pub const SHORTEST_PLAY: f32 = 0.5;

#[derive(Clone, Serialize, Deserialize)]
pub struct Listener {
    pub name: String,
    pub steps: Vec<Step>,
    /// One for each step so far.
    pub answers: Vec<Answer>,
}

/// A trial as one listener gets it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Step {
    /// An index into the plan.
    pub trial: usize,
    /// The trial's items from left to right.
    pub order: Vec<usize>,
    pub training: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub recording: String,
    pub source: String,
    pub kind: Kind,
    pub training: bool,
    /// By condition. In a preference trial the preferred one has 1, and any other 0.
    pub ratings: BTreeMap<String, u8>,
    pub comment: String,
}

/// An answer as the page sends it, with the items from left to right.
#[derive(Deserialize)]
pub struct Submission {
    pub step: usize,
    pub ratings: Vec<u8>,
    pub seconds_played: Vec<f32>,
    pub comment: String,
}

impl Listener {
    /// Each kind of trial comes in a random order, after one of them for training.
    pub fn new(name: String, plan: &Plan, random: &mut Rng) -> Self {
        let mut steps = Vec::new();
        for kind in [Kind::Mushra, Kind::Preference] {
            let mut trials: Vec<usize> =
                (0..plan.trials.len()).filter(|&trial| plan.trials[trial].kind == kind).collect();
            // Training shows the whole range of quality, so it takes a trial with the most items.
            random.shuffle(&mut trials);
            let training = trials.iter().copied().max_by_key(|&trial| plan.trials[trial].items.len());
            random.shuffle(&mut trials);
            for (index, trial) in training.into_iter().chain(trials).enumerate() {
                let mut order: Vec<usize> = (0..plan.trials[trial].items.len()).collect();
                random.shuffle(&mut order);
                steps.push(Step { trial, order, training: index == 0 });
            }
        }
        Self { name, steps, answers: Vec::new() }
    }

    /// The step to take now, unless all are done.
    pub fn next_step(&self) -> Option<&Step> {
        self.steps.get(self.answers.len())
    }

    /// The answers that count, which those in training do not, each with its step.
    pub fn counted_answers(&self) -> impl Iterator<Item = (&Step, &Answer)> {
        self.steps.iter().zip(&self.answers).filter(|(_, answer)| !answer.training)
    }

    /// Whether every step is a trial of `plan`, with each of its items once.
    pub fn fits(&self, plan: &Plan) -> bool {
        self.steps.iter().all(|step| {
            let items = plan.trials.get(step.trial).map(|trial| trial.items.len());
            items == Some(step.order.len()) && (0..step.order.len()).all(|item| step.order.contains(&item))
        })
    }
}

impl Step {
    /// What the page calls each item, from left to right, and its condition. The step must fit `plan`.
    pub fn legend<'a>(&self, plan: &'a Plan) -> Vec<(String, &'a str)> {
        let trial = &plan.trials[self.trial];
        let label = |place: usize| match trial.kind {
            Kind::Mushra => (place + 1).to_string(),
            Kind::Preference => if place == 0 { "A" } else { "B" }.to_owned(),
        };
        self.order
            .iter()
            .enumerate()
            .map(|(place, &item)| (label(place), trial.items[item].condition.as_str()))
            .collect()
    }
}

impl Submission {
    /// The answer by condition, or what is wrong with it.
    pub fn answer(self, step: &Step, trial: &Trial) -> Result<Answer, &'static str> {
        let items = step.order.len();
        let is_rated = match trial.kind {
            Kind::Mushra => self.ratings.iter().all(|&rating| rating <= 100),
            Kind::Preference => matches!(self.ratings[..], [1, 0] | [0, 1] | [0, 0]),
        };
        if self.ratings.len() != items || !is_rated {
            return Err("Every item needs a rating.");
        }
        if self.seconds_played.len() != items || self.seconds_played.iter().any(|&seconds| seconds < SHORTEST_PLAY) {
            return Err("Every item needs to be played.");
        }
        if self.comment.chars().count() > LONGEST_COMMENT {
            return Err("The comment is too long.");
        }
        Ok(Answer {
            recording: trial.recording.clone(),
            source: trial.source.clone(),
            kind: trial.kind,
            training: step.training,
            ratings: step.order.iter().map(|&item| trial.items[item].condition.clone()).zip(self.ratings).collect(),
            comment: self.comment,
        })
    }
}
