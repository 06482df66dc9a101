"""The stages of the shape image and its Gabor statistics."""

from functools import cache

import cv2
import numpy as np
from scipy import fft


def stretch(plane):
    low, high = np.quantile(plane, [0.01, 0.99])
    if high - low < 1e-5:
        low, high = plane.min(), plane.max()
    if high - low < 1e-5:
        return np.zeros_like(plane)
    return np.clip((plane - low) / (high - low), 0, 1).astype(np.float32)


def diffuse(plane):
    for _ in range(15):
        padded = np.pad(plane, 1, "edge")
        steps = [padded[1:-1, 2:], padded[1:-1, :-2], padded[2:, 1:-1], padded[:-2, 1:-1]]
        plane = plane + 0.2 * sum((s - plane) / (1 + ((s - plane) * 8.5) ** 2) for s in steps)
    return plane


def canny(plane):
    smooth = cv2.GaussianBlur(plane, (0, 0), 2**0.5)
    dx, dy = cv2.Sobel(smooth, -1, 1, 0) * 8000, cv2.Sobel(smooth, -1, 0, 1) * 8000
    high = float(np.quantile(np.hypot(dx, dy), 0.7))
    edges = cv2.Canny(dx.astype(np.int16), dy.astype(np.int16), 0.4 * high, high, L2gradient=True)
    return (edges > 0).astype(np.float32)


@cache
def _log_gabor(n):
    y, x = np.meshgrid(fft.fftfreq(n), fft.fftfreq(n), indexing="ij")
    r, t = np.hypot(x, y), np.arctan2(-y, x)
    r[0, 0] = 1
    radial = np.array(
        [np.exp(-(np.log(r * 3 * 2.1**s) ** 2) / (2 * np.log(0.55) ** 2)) for s in range(4)]
    )
    radial /= 1 + (r / 0.45) ** 30
    radial[:, 0, 0] = 0
    turns = [abs(np.angle(np.exp(1j * (t - o * np.pi / 6)))) for o in range(6)]
    return np.float32([radial * (np.cos(np.minimum(3 * d, np.pi)) + 1) / 2 for d in turns])


def phase_congruency(plane):
    spectrum, top, bottom = fft.fft2(plane), 0, 1e-4
    for filters in _log_gabor(len(plane)):
        z = fft.ifft2(spectrum * filters)
        a, total = abs(z), z.sum(0)
        aligned = z * (total / (abs(total) + 1e-4)).conj()
        tau = float(np.median(a[0])) / np.log(4) ** 0.5 * sum(2.1**-s for s in range(4))
        noise = float(max(tau * ((np.pi / 2) ** 0.5 + 2 * (2 - np.pi / 2) ** 0.5), 1e-4))
        energy = np.maximum((aligned.real - abs(aligned.imag)).sum(0) - noise, 0)
        width = (a.sum(0) / (a.max(0) + 1e-4) - 1) / 3
        top, bottom = top + energy / (1 + np.exp(10 * (0.5 - width))), bottom + a.sum(0)
    return top / bottom


@cache
def _gabor(n):
    y, x = np.mgrid[-16:17, -16:17]
    bank, a, c = [], 8**0.5, 2 * np.log(2)
    for w in 0.05 * a ** np.arange(3):
        su = (a - 1) * w / ((a + 1) * c**0.5)
        sv = np.tan(np.pi / 12) * (w * w / c - su * su) ** 0.5
        for t in np.arange(6) * np.pi / 6:
            u, v = x * np.cos(t) + y * np.sin(t), y * np.cos(t) - x * np.sin(t)
            bell = np.exp(-2 * np.pi**2 * ((su * u) ** 2 + (sv * v) ** 2))
            bank.append(2 * np.pi * su * sv * bell * np.exp(2j * np.pi * w * u))
    return fft.fft2(bank, (n + 32, n + 32)).astype(np.complex64)


def gabor_magnitudes(plane):
    n = len(plane)
    z = fft.ifft2(fft.fft2(plane, (n + 32, n + 32)) * _gabor(n))
    return np.maximum(abs(z[:, 16:-16, 16:-16]), 1e-6)


def gabor_statistics(plane):
    side, responses, out = len(plane) // 4, gabor_magnitudes(plane), []
    i, j = np.indices((side, side), np.float32)
    for steps in ((0, 2, 4, 6), (1, 3, 5)):
        for y, x in ((a * side // 2, b * side // 2) for a in steps for b in steps):
            v = responses[:, y : y + side, x : x + side]
            log = np.log(v)
            terms = [
                np.sqrt(abs(i - j) * v / 2),
                -v * log,
                (v > 1) + np.minimum(v * v, 1),
                -2 * log,
                -v,
            ]
            out.append(np.stack([*(t.sum((1, 2)) for t in terms), v.std((1, 2), ddof=1)], 1))
    return np.array(out)
