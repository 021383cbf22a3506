use unmix::conditioning::declip::declip;

#[test]
fn clipped_peaks_of_a_chord_come_back() {
    let chord: Vec<f32> =
        (0..4000).map(|n| [0.11, 0.29, 0.47].iter().map(|step| (step * n as f32).sin()).sum()).collect();
    let clipped: Vec<f32> = chord.iter().map(|sample| sample.clamp(-2.2, 2.2)).collect();
    let mut rebuilt = clipped.clone();
    declip(&mut rebuilt, 16_000, |n| f32::from(clipped[n] >= 2.2) - f32::from(clipped[n] <= -2.2));
    let error = |signal: &[f32]| (100..3900).map(|n| (signal[n] - chord[n]).powi(2)).sum::<f32>();
    assert!(error(&rebuilt) < 0.05 * error(&clipped), "{} against {}", error(&rebuilt), error(&clipped));
    assert!((0..4000).all(|n| clipped[n].abs() >= 2.2 || rebuilt[n] == clipped[n]));
}
