"""utils/kernel: builds Linux with a chosen linker, boots it and compares it with lld's."""
