"""Random freestanding programs whose behavior LTO must not change, one module for each feature.

A feature's add_to_program() adds definitions to the files of a program, and checks that print
`label: value`. Every value is defined by the sources and their flags, never by the optimizer.
"""
