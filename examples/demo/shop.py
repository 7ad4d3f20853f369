"""Helpers for a small shop. TODO.md lists those that are still to be written."""


def total(prices):
    raise NotImplementedError


def average(prices):
    raise NotImplementedError


def initials(name):
    raise NotImplementedError


def make_change(amount, coins):
    raise NotImplementedError


def sold_out(stock):
    raise NotImplementedError
