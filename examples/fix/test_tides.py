import unittest

from tides import mean_level, tidal_range


class Tides(unittest.TestCase):
    def test_range(self) -> None:
        self.assertEqual(tidal_range(9, 2), 7)

    def test_mean(self) -> None:
        self.assertEqual(mean_level([1, 2, 6]), 3)
