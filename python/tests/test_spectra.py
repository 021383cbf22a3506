"""The methods on complex numbers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import unmix


def stft(signals):
    frames = np.lib.stride_tricks.sliding_window_view(signals, 4096, axis=1)[:, ::1024]
    return np.fft.rfft(frames * np.hanning(4096)).transpose(0, 2, 1)


def gaussian(random, *shape):
    return (random.normal(size=shape) + 1j * random.normal(size=shape)) / np.sqrt(2)


@pytest.mark.parametrize("score", ["circular", "adaptive", "noncircular"])
def test_an_stft_of_speech_in_a_room_is_separated(talkers, references, score):
    mix, rate = unmix.read(talkers)
    x = stft(mix)
    separated = unmix.separate_stft(x, rate, score=score)
    for wanted in stft(references):
        error = min(np.linalg.norm(wanted - got) for got in separated.spectra)
        assert 20 * np.log10(np.linalg.norm(wanted - x[0]) / error) > 6
    demixed = np.einsum("fnm,mft->nft", separated.demixing, x)
    assert np.linalg.norm(demixed - separated.spectra) < 1e-4 * np.linalg.norm(demixed)


def test_an_stft_in_another_order_is_refused(mix, rate):
    with pytest.raises(ValueError, match="transpose"):
        unmix.separate_stft(stft(mix).T, rate)
    with pytest.raises(ValueError, match="complex"):
        unmix.separate_stft(abs(stft(mix)), rate)


def test_restricted_pca_finds_the_subspace_and_the_noise():
    random = np.random.default_rng(1)
    x = gaussian(random, 6, 2) @ gaussian(random, 2, 4000) + 0.1 * gaussian(random, 6, 4000)
    pca = unmix.restricted_pca(x)
    assert pca.signal_dimension == 2
    assert pca.noise_variance == pytest.approx(0.01, rel=0.05)
    rebuilt = pca.eigenvectors * pca.eigenvalues @ pca.eigenvectors.conj().T
    assert_allclose(rebuilt, x @ x.conj().T / 4000, atol=1e-3)


def test_complex_ica_inverts_the_mixing():
    random = np.random.default_rng(1)
    mixing = gaussian(random, 3, 2)
    ica = unmix.complex_ica(mixing @ gaussian(random, 2, 4000) ** 3, 2)
    gains = np.sort(abs(ica.demixing @ mixing))
    assert (gains[:, 0] < 0.02 * gains[:, 1]).all()
    assert_allclose(ica.demixing @ ica.mixing, np.eye(2), atol=1e-4)


def test_complex_numbers_between_other_fields_are_read_rightly():
    records = np.zeros((2, 500), [("value", np.complex64), ("weight", np.float32)])
    records["value"] = gaussian(np.random.default_rng(1), 2, 500)
    packed = records["value"].copy()
    assert_allclose(unmix.restricted_pca(records["value"]).eigenvalues, unmix.restricted_pca(packed).eigenvalues)
