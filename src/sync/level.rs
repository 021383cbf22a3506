//! The standard deviation of a channel's short-term level, which tells hiss and hum from sound.

/// That of hiss and hum is under this, in dB. That of speech and music is several times as much.
const STEADY_DB: f64 = 1.5;

/// The number of levels so far, and their Σx and Σx² in dB.
#[derive(Clone, Default)]
pub struct LevelDeviation {
    count: f64,
    sum: f64,
    squares: f64,
}

impl LevelDeviation {
    /// The stretch over which each level is taken.
    pub const SECONDS: f32 = 0.1;

    /// Takes in the power of the next stretch. Digital silence has no level.
    pub fn add(&mut self, power: f64) {
        if power > 0.0 {
            let db = 10.0 * power.log10();
            self.count += 1.0;
            self.sum += db;
            self.squares += db * db;
        }
    }

    pub fn db(&self) -> f64 {
        let count = self.count.max(1.0);
        (self.squares / count - (self.sum / count).powi(2)).max(0.0).sqrt()
    }

    /// Whether the channel is hiss or hum.
    pub fn is_steady(&self) -> bool {
        self.db() < STEADY_DB
    }
}
