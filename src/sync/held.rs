//! The latest samples of some rows, so that reads which overlap never go back in a file.

use ndarray::{Array2, s};

pub struct Held {
    samples: Array2<f32>,
    start: usize,
}

impl Held {
    /// It holds nothing yet, and the first sample that is pushed is the sample `start`.
    pub fn new(rows: usize, start: usize) -> Self {
        Self { samples: Array2::zeros((rows, 0)), start }
    }

    pub fn start(&self) -> usize {
        self.start
    }

    pub fn end(&self) -> usize {
        self.start + self.samples.ncols()
    }

    /// Takes the `next` samples, and lets go of those before `needed_from`.
    pub fn push(&mut self, next: &[Array2<f32>], needed_from: usize) {
        let (from, end) = (needed_from.clamp(self.start, self.end()), self.end());
        let mut all = Array2::zeros((self.samples.nrows(), end - from + next.iter().map(Array2::ncols).sum::<usize>()));
        let mut at = 0;
        for part in
            [self.samples.slice(s![.., from - self.start..])].into_iter().chain(next.iter().map(|part| part.view()))
        {
            all.slice_mut(s![.., at..at + part.ncols()]).assign(&part);
            at += part.ncols();
        }
        (self.samples, self.start) = (all, from);
    }

    /// (rows, `length`) from sample `from` on, with zeros for what is not held.
    pub fn read(&self, rows: &[usize], from: i64, length: usize) -> Array2<f32> {
        let mut samples = Array2::zeros((rows.len(), length));
        let (first, end) = (from.max(self.start as i64), (from + length as i64).min(self.end() as i64));
        for (mut out, &row) in samples.outer_iter_mut().zip(rows).filter(|_| first < end) {
            let held = self.samples.slice(s![row, first as usize - self.start..end as usize - self.start]);
            out.slice_mut(s![(first - from) as usize..(end - from) as usize]).assign(&held);
        }
        samples
    }

    /// As [`Held::read`], for every row.
    pub fn read_all(&self, from: i64, length: usize) -> Array2<f32> {
        self.read(&Vec::from_iter(0..self.samples.nrows()), from, length)
    }
}
