//! Channels that are an exact mix of others.

/// A channel of which the earlier ones explain all but this share is made from them. Real
/// microphones differ by more, if only in their own noise.
pub const DEPENDENT: f64 = 1e-5;

/// Channels of which none is made from the others: the rows of the Cholesky factor of their correlations.
#[derive(Default)]
pub struct Independent(Vec<Vec<f64>>);

impl Independent {
    /// Takes in a channel with these correlations to the earlier ones, unless they explain it.
    pub fn admit(&mut self, correlations: &[f64]) -> bool {
        let row = self.projection(correlations);
        let own = 1.0 - row.iter().map(|part| part * part).sum::<f64>();
        if own >= DEPENDENT {
            self.0.push([row, vec![own.sqrt()]].concat());
        }
        own >= DEPENDENT
    }

    /// L⁻¹ correlations
    fn projection(&self, correlations: &[f64]) -> Vec<f64> {
        let mut row: Vec<f64> = Vec::new();
        for (earlier, correlation) in self.0.iter().zip(correlations) {
            let known: f64 = earlier.iter().zip(&row).map(|(a, b)| a * b).sum();
            row.push((correlation - known) / earlier[row.len()]);
        }
        row
    }

    /// The gains with which the channels best make one that has these correlations to them: L⁻ᵀ L⁻¹ correlations.
    pub fn gains(&self, correlations: &[f64]) -> Vec<f64> {
        let mut gains = self.projection(correlations);
        for (k, row) in self.0.iter().enumerate().rev() {
            gains[k] /= row[k];
            (0..k).for_each(|j| gains[j] -= row[j] * gains[k]);
        }
        gains
    }
}
