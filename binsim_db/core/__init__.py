"""What every other part shares: errors, measures, options, results, limits and text. Nothing here is slow to import."""
