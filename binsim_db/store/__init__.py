"""Every call of private SQL. No other folder knows how collections are stored."""
