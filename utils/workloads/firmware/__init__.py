"""utils/firmware: builds firmware with Tenon, compares it with GNU ld's, and boots it."""
