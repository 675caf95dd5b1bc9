"""A client's own connections to the shards of a coordinator. Questions need none: PL/Proxy passes those on."""
