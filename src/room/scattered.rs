//! The scattered part of a shoebox's responses, for a source that needs it at many places.
//!
//! It is the sum that [`Shoebox::responses`] makes, with the work on each image cut to a square root: signs and gains
//! come from tables, and the impulses gather on an oversampled grid that is filtered once.

use ndarray::{Array1, Array2, Array3, s};

use super::{
    Position, SPEED_OF_SOUND, Shoebox,
    delay::{OVERSAMPLING, decimate},
    shoebox::{mirrored_cells, scattered_sign},
};

pub struct Scattered {
    room: Shoebox,
    taps: usize,
    /// Points of the oversampled grid in a metre of path.
    points_a_metre: f64,
    /// The cells on either side of the room, along each axis.
    reach: [i32; 3],
    /// Of each cell's image; 0 where the walls are mirrors.
    signs: Array3<i8>,
    /// Of an image that arrives at each point of the grid.
    gains: Array1<f32>,
}

impl Scattered {
    /// For responses of `taps` samples, in a room with echoes.
    pub fn new(room: Shoebox, taps: usize, rate: u32) -> Self {
        let points_a_metre = OVERSAMPLING as f64 * f64::from(rate) / SPEED_OF_SOUND;
        let points = taps * OVERSAMPLING;
        // At least the cells of the mirrored images.
        let reach = room.size.map(|side| (points as f64 / points_a_metre / side) as i32 + 2);
        let mut signs = Array3::from_shape_fn(reach.map(|cells| 2 * cells as usize + 1), |(i, j, k)| {
            scattered_sign([i as i32 - reach[0], j as i32 - reach[1], k as i32 - reach[2]]) as i8
        });
        for (cell, _) in mirrored_cells() {
            signs[[0, 1, 2].map(|axis| (cell[axis] + reach[axis]) as usize)] = 0;
        }
        let gains = Array1::from_shape_fn(points, |point| {
            let metres = point.max(1) as f64 / points_a_metre;
            ((room.ln_beta() * metres / room.mean_free_path()).exp() / metres) as f32
        });
        Self { room, taps, points_a_metre, reach, signs, gains }
    }

    /// The responses to the images within `horizon` metres, as (microphones, taps).
    pub fn responses(&self, source: Position, microphones: &[Position], horizon: f64) -> Array2<f32> {
        let mut responses = Array2::zeros((microphones.len(), self.taps));
        for (&microphone, mut response) in microphones.iter().zip(responses.outer_iter_mut()) {
            response.assign(&decimate(self.arrivals(source, microphone, horizon) * &self.gains));
        }
        responses
    }

    /// The images' signs on the grid, each shared between the two points nearest to its arrival.
    fn arrivals(&self, source: Position, microphone: Position, horizon: f64) -> Array1<f32> {
        // Squared distances, in points of the grid.
        let [along, across, above] = [0, 1, 2].map(|axis| {
            let offset = |cell| (self.room.image(source, axis, cell) - microphone[axis]) * self.points_a_metre;
            (-self.reach[axis]..=self.reach[axis]).map(|cell| offset(cell).powi(2)).collect::<Vec<_>>()
        });
        let limit = (horizon * self.points_a_metre).powi(2);
        let (below, from_room_up) = above.split_at(self.reach[2] as usize);
        let mut grid = vec![0.0; self.gains.len()];
        for (i, x) in along.iter().enumerate() {
            for (j, y) in across.iter().enumerate().filter(|&(_, y)| x + y <= limit) {
                // Distances grow from the room's own cell outwards.
                let lowest = below.partition_point(|z| x + y + z > limit);
                let end = below.len() + from_room_up.partition_point(|z| x + y + z <= limit);
                let signs = self.signs.slice(s![i, j, lowest..end]);
                for (z, &sign) in above[lowest..end].iter().zip(signs.as_slice().expect("a column is contiguous")) {
                    let arrival = (x + y + z).sqrt();
                    let before = arrival as u32;
                    let late = f32::from(sign) * (arrival - f64::from(before)) as f32;
                    grid[before as usize] += f32::from(sign) - late;
                    grid[before as usize + 1] += late;
                }
            }
        }
        grid.into()
    }
}
