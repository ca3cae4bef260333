"""Facts with two rival values, as studies of injection and checks both use them."""
