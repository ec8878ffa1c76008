"""Real programs for Tenon to link: the code behind utils/bench, utils/builds and utils/kernel."""
