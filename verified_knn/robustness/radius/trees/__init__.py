"""Radii of decision trees and random forests."""
