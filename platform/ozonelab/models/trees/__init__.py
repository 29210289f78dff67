"""Regression trees and their ensembles, on one compiled engine."""
