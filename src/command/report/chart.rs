//! The charts of level, noise and restricted PCA over frequency. Places are in per cent of the plot, from its top left.

use crate::{
    Band,
    command::present::{acoustics, whole_number},
};
use minijinja::{Value, context};

/// The level axis spans at most this, so that a dimension with nothing in it does not flatten the rest.
const WIDEST_DB: f32 = 120.0;
const GRID_DB: f32 = 20.0;

pub fn charts(bands: &[Band]) -> Value {
    let (Some(first), Some(last)) = (bands.first(), bands.last()) else { return Value::from(()) };
    // Each band reaches a sixth of an octave to either side.
    let lowest = first.hz.log2() - 1.0 / 6.0;
    let highest = last.hz.log2() + 1.0 / 6.0;
    let x = |hz: f32| 100.0 * (hz.log2() - lowest) / (highest - lowest);
    let hz_marks =
        [(100.0, "100 Hz"), (300.0, "300 Hz"), (1e3, "1 kHz"), (3e3, "3 kHz"), (1e4, "10 kHz"), (3e4, "30 kHz")];
    let hz_marks = hz_marks.into_iter().filter(|&(hz, _)| (0.0..=98.0).contains(&x(hz)));

    let levels =
        || bands.iter().flat_map(|band| band.eigenvalues_db.iter().chain([&band.floor_db, &band.level_db])).copied();
    let top = (levels().fold(f32::MIN, f32::max) / GRID_DB).ceil() * GRID_DB;
    let bottom =
        ((levels().fold(f32::MAX, f32::min) / GRID_DB).floor() * GRID_DB).max(top - WIDEST_DB).min(top - GRID_DB);
    let y = |db: f32| (100.0 * (top - db) / (top - bottom)).min(100.0);
    let line = |level: &dyn Fn(&Band) -> Option<f32>| -> String {
        bands.iter().filter_map(|band| Some(format!("{:.1},{:.1} ", x(band.hz), y(level(band)?)))).collect()
    };
    let db_marks = (0..=((top - bottom) / GRID_DB) as usize).map(|step| top - GRID_DB * step as f32);

    let dimensions = first.eigenvalues_db.len();
    let width = 100.0 / 3.0 / (highest - lowest);
    let subspaces = bands.iter().filter(|band| band.has_noise_subspace).map(|band| {
        context! { left => x(band.hz) - width / 2.0, width, dimension => dimensions.saturating_sub(band.signal_dimension) }
    });
    context! {
        hz_marks => hz_marks.map(|(hz, label)| mark(label, x(hz))).collect::<Vec<_>>(),
        db_marks => db_marks.map(|db| mark(&format!("{} dB", whole_number(db)), y(db))).collect::<Vec<_>>(),
        level => line(&|band| Some(band.level_db)),
        floor => line(&|band| Some(band.floor_db)),
        eigenvalues => (0..dimensions).map(|rank| line(&|band| band.eigenvalues_db.get(rank).copied())).collect::<Vec<_>>(),
        subspaces => subspaces.collect::<Vec<_>>(),
        subspace_finding => acoustics::noise_subspace(bands),
    }
}

fn mark(label: &str, place: f32) -> Value {
    context! { label, place => format!("{place:.1}") }
}
