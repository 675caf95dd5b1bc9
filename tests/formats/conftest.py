from tests.trials import shared, small_pieces, trial  # noqa: F401
