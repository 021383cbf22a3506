//! A stand-in for the signal path: the first microphone goes into the first slot.

use ndarray::{Array2, ArrayView2, s};

use super::{Event, EventKind};

pub struct Engine {
    rate: u32,
    slots: usize,
    hop: usize,
    /// The samples that have not come out yet.
    held: Vec<f32>,
    stepped: u64,
}

impl Engine {
    pub fn new(rate: u32, _channels: usize, slots: usize, delay: usize) -> Self {
        Self { rate, slots, hop: delay / 3, held: vec![0.0; delay / 2], stepped: 0 }
    }

    pub fn hop(&self) -> usize {
        self.hop
    }

    pub fn lookahead(&self) -> usize {
        self.held.len()
    }

    pub fn step(&mut self, samples: ArrayView2<f32>, _hurried: bool, events: &mut Vec<Event>) -> Array2<f32> {
        if self.stepped == 0 {
            let kinds = [EventKind::Appears { slot: 0 }, EventKind::Starts { slot: 0 }];
            events.extend(kinds.map(|kind| Event { seconds: 0.0, kind }));
        }
        self.stepped += self.hop as u64;
        self.held.extend(samples.row(0).iter().map(|&sample| if sample.is_finite() { sample } else { 0.0 }));
        let mut output = Array2::zeros((self.slots, self.hop));
        output.slice_mut(s![0, ..]).assign(&self.held.drain(..self.hop).collect::<ndarray::Array1<f32>>());
        output
    }

    pub fn finish(&mut self, events: &mut Vec<Event>) {
        if self.stepped > 0 {
            let seconds = self.stepped as f64 / f64::from(self.rate);
            events.push(Event { seconds, kind: EventKind::Stops { slot: 0 } });
        }
    }
}
