import unittest

import shop


class Total(unittest.TestCase):
    def test_adds_the_prices(self):
        self.assertEqual(shop.total([3, 4, 5]), 12)
        self.assertEqual(shop.total([]), 0)


class Average(unittest.TestCase):
    def test_is_the_mean(self):
        self.assertAlmostEqual(shop.average([2, 3]), 2.5)
        self.assertAlmostEqual(shop.average([]), 0)


class Initials(unittest.TestCase):
    def test_abbreviates_a_name(self):
        self.assertEqual(shop.initials("earl grey tea"), "EGT")


class MakeChange(unittest.TestCase):
    def test_uses_the_fewest_coins(self):
        self.assertEqual(shop.make_change(8, [1, 2, 5]), [5, 2, 1])
        self.assertEqual(shop.make_change(6, [1, 3, 4]), [3, 3])


class SoldOut(unittest.TestCase):
    def test_lists_what_is_gone(self):
        self.assertEqual(shop.sold_out({"tea": 0, "jam": 2, "oats": 0}), ["tea", "oats"])
