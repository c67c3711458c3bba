import numpy as np
import pytest
from scipy.signal import lfilter

from tyndall.kernels.sp2 import heating, leo, optics, pulses, split, traces

CORE = 1.95 + 0.96j
SAMPLES = np.arange(100.0)


def test_cross_sections_match_independent_values():
    assert optics.cross_sections_nm2(0, 200, 1.59, 1.59) == pytest.approx([88.52, 1198.6, 0], rel=3e-4, abs=1e-6)
    found = optics.cross_sections_nm2([150, 150], [150, 250], CORE, 1.5).T
    assert found == pytest.approx(np.array([[66.30, 898.5, 11277], [422.2, 5713, 17852]]), rel=3e-4)
    assert optics.cross_sections_nm2(150, 250, 2.26 + 1.26j, 1.5)[0] == pytest.approx(548, rel=2e-3)


def test_the_tables_invert_mie_theory():
    random = np.random.default_rng(0)
    tables = optics.tables(CORE, 1.5 + 0j)
    core = random.uniform(40, 300, 300)
    diameter = np.minimum(core * random.uniform(1.02, 4, 300), 750)
    exact = optics.cross_sections_nm2(core, diameter, CORE, 1.5)
    assert tables.size_coated(core, exact[0]) == pytest.approx(diameter, rel=2e-3)
    assert tables.optics(core, diameter) == pytest.approx(exact, rel=3e-3)
    detected, scattered, _ = optics.cross_sections_nm2(0, diameter, 1.5, 1.5)
    assert np.array(tables.size_plain(detected)) == pytest.approx(np.array([diameter, scattered]), rel=1e-3)
    assert tables.size_coated(np.array([150.0]), np.array([1e9])) == np.inf


def test_a_signal_below_the_bare_core_mirrors_one_above_it():
    tables = optics.tables(CORE, 1.5 + 0j)
    core = np.array([100.0, 150, 250])
    bare = optics.cross_sections_nm2(core, core, CORE, 1.5)
    coated = optics.cross_sections_nm2(core, core + 3, CORE, 1.5)
    diameter = tables.size_coated(core, 2 * bare[0] - coated[0])
    assert diameter - core == pytest.approx(-3, abs=0.4)
    assert tables.optics(core, diameter) == pytest.approx(2 * bare - coated, rel=5e-3)


def test_the_heat_balance_matches_a_separate_prototype():
    intensity = 3e9 * np.exp(-0.5 * (np.arange(-400, 400) * 0.05 / 4.6) ** 2) * np.ones((2, 1))
    history = heating.cross_beam(optics.tables(CORE, 1.5 + 0j), [150, 150], [150, 300], [600, 600], intensity, 5e-8)
    glow = pulses.find_peaks(history.glow(550).astype("f4"))
    scatter = pulses.find_peaks((history.detected_nm2 * intensity).astype("f4"))
    assert history.temperature_k[0].max() == pytest.approx(3880, abs=10)
    assert 0.05 * (400 - glow.position[0]) == pytest.approx(5.2, abs=0.2)
    assert 0.05 * glow.width[0] == pytest.approx(4.8, abs=0.2)
    assert 0.05 * (glow.position - scatter.position) == pytest.approx([0, 5.2], abs=0.4)  # It sampled every 0.4 us.
    assert (history.core_fg[:, -1] < 0.2 * history.core_fg[:, 0]).all()


def gaussian(centre, sigma=9.0):
    return np.exp(-0.5 * ((SAMPLES - centre) / sigma) ** 2)


def test_gains_are_stitched_past_the_range_of_int16():
    signal = np.outer([2e4, 3e5, 9e5], gaussian(60.3))
    counts = (np.stack([signal, signal / 9.8], axis=2) - 30_000).clip(max=32764).round().astype("i2")
    trace = traces.trace(counts, 0, 1, 5, 32_500, np.empty((3, 100), "f4"))
    found = pulses.find_peaks(trace.signal)
    assert trace.clipped.tolist() == [False, True, True]
    assert trace.saturated.tolist() == [False, False, True]
    assert found.height[:2] == pytest.approx([2e4, 3e5], rel=2e-3)
    assert found.position[:2] == pytest.approx(60.3, abs=0.02)
    assert found.width[:2] == pytest.approx(9 * leo.FWHM_PER_SIGMA, rel=2e-3)


@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_the_true_crossing_is_found_and_not_the_overshoot(sign):
    signal = sign * np.interp(SAMPLES, [0, 25, 30.4, 35.8, 48, 70, 99], [0, -900, 0, 900, 9000, -12_000, 0])
    found = split.crossings(np.array([signal, signal / 100], "f4"), np.zeros(2), sign, 100.0, np.full(2, 62.0), 0.0)
    assert found[0] == pytest.approx(30.4, abs=0.01)
    assert np.isnan(found[1])


def test_ac_coupling_is_measured_and_undone():
    def coupled(light):
        return lfilter([1, -1], [1, -0.96], light)[None].astype("f4")

    gap = np.tanh((SAMPLES - 35.3) / 2)
    signal = (1e4 * gaussian(50))[None].astype("f4")
    scattering = traces.Trace(signal, None, None, None, np.nan)
    split_trace = traces.Trace(coupled(signal[0] * gap), None, np.zeros(1, bool), np.full(1, 70.0), np.nan)
    droop = split.measure_droop(split_trace, 70.0, scattering, pulses.find_peaks(signal), np.arange(1))
    assert droop == pytest.approx(0.04, rel=1e-3)
    boiled_off = signal[0] * np.where(SAMPLES < 32, 100, 1)
    found = split.crossings(coupled(boiled_off * gap), np.zeros(1), 1.0, 100.0, np.full(1, 62.0), droop)
    assert found[0] == pytest.approx(35.3, abs=0.1)


@pytest.mark.parametrize("memory", [0.0, 0.95])
def test_leo_uses_the_edge_alone_and_knows_its_error(memory):
    random = np.random.default_rng(1)
    noise = random.normal(0, 20, (2000, 400))
    for j in range(1, 400):
        noise[:, j] += memory * noise[:, j - 1]
    signal = (5e4 * gaussian(55) + 700 + noise[:, 300:]).astype("f4")
    signal[:, 34:] = -1e6  # The intensity passes 5% at sample 32.97.
    beam = leo.Beam([], centre=15.0, width=9 * leo.FWHM_PER_SIGMA, polarity=1.0, memory=memory, noise=20.0, particles=0)
    height, error, last = leo.fit(signal, np.full(2000, 40.0), beam, 0.05, gaussian=True)
    assert height.mean() == pytest.approx(5e4, rel=5e-3)
    assert set(last) == {32}
    assert height.std() == pytest.approx(error[0], rel=0.06)
