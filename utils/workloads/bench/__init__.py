"""utils/bench: prepares link workloads, then times Tenon and its peers on them."""
