//! The charts of restricted PCA over frequency. Places are in per cent of the plot, from its top left.

use crate::Band;
use minijinja::{Value, context};

/// The eigenvalues' axis spans at most this, so that a dimension with nothing in it does not flatten the rest.
const WIDEST_DB: f32 = 120.0;
const GRID_DB: f32 = 20.0;

pub fn subspace(bands: &[Band]) -> Value {
    let (Some(first), Some(last)) = (bands.first(), bands.last()) else { return Value::from(()) };
    // Each band reaches a sixth of an octave to either side.
    let lowest = first.hz.log2() - 1.0 / 6.0;
    let highest = last.hz.log2() + 1.0 / 6.0;
    let x = |hz: f32| 100.0 * (hz.log2() - lowest) / (highest - lowest);
    let hz_marks = [(100.0, "100"), (300.0, "300"), (1e3, "1k"), (3e3, "3k"), (1e4, "10k"), (3e4, "30k")];
    let hz_marks = hz_marks.into_iter().filter(|&(hz, _)| (0.0..=98.0).contains(&x(hz)));

    let levels = || bands.iter().flat_map(|band| &band.eigenvalues_db).copied();
    let top = (levels().fold(f32::MIN, f32::max) / GRID_DB).ceil() * GRID_DB;
    let bottom =
        ((levels().fold(f32::MAX, f32::min) / GRID_DB).floor() * GRID_DB).max(top - WIDEST_DB).min(top - GRID_DB);
    let y = |db: f32| (100.0 * (top - db) / (top - bottom)).min(100.0);
    let line = |level: &dyn Fn(&Band) -> Option<f32>| -> String {
        bands.iter().filter_map(|band| Some(format!("{:.1},{:.1} ", x(band.hz), y(level(band)?)))).collect()
    };
    let db_marks = (0..=((top - bottom) / GRID_DB) as usize).map(|step| top - GRID_DB * step as f32);

    let dimensions = first.eigenvalues_db.len().max(1);
    let share = |count: usize| 100.0 * count as f32 / dimensions as f32;
    let bars = bands.iter().map(|band| {
        let noise = dimensions.saturating_sub(band.signal_dimension);
        let width = 0.8 * 100.0 / 3.0 / (highest - lowest);
        context! { x => x(band.hz) - width / 2.0, width, height => share(noise), noise, hz => band.hz.round() as u32 }
    });
    let counts = (0..=dimensions).step_by(dimensions.div_ceil(4));
    context! {
        hz_marks => hz_marks.map(|(hz, label)| mark(label, x(hz))).collect::<Vec<_>>(),
        db_marks => db_marks.map(|db| mark(db as i32, y(db))).collect::<Vec<_>>(),
        eigenvalues => (0..dimensions).map(|rank| line(&|band| band.eigenvalues_db.get(rank).copied())).collect::<Vec<_>>(),
        noise => line(&|band| Some(band.noise_db)),
        count_marks => counts.map(|count| mark(count, 100.0 - share(count))).collect::<Vec<_>>(),
        bars => bars.collect::<Vec<_>>(),
        dimensions,
    }
}

fn mark(label: impl ToString, place: f32) -> Value {
    context! { label => label.to_string().replace('-', "−"), place => format!("{place:.1}") }
}
