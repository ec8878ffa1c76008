"""The forms of .symver in a shared library. Its dynamic symbols and its own calls are compared."""

from random import Random

from .program import Program, choose_inlining

VERSION_SCRIPTS = ["V1 { }; V2 { } V1;\n", "V1 { local: implementation_*; }; V2 { } V1;\n"]


def add_versioned_function(random: Random, program: Program, name: str) -> None:
    old_owner, new_owner = random.choice(program.files), random.choice(program.files)
    has_old_version = random.random() < 0.6
    if has_old_version:
        old = f"implementation_old_{name}"
        old_owner.add(f"long {old}(void) {{ return {random.randrange(99)}; }}")
        old_owner.add_assembly(f".symver {old}, {name}@V1{random.choice(['', ', remove'])}")

    new, separator = random.choice([(f"implementation_new_{name}", "@@"), (name, "@@@"),
                                    (f"implementation_new_{name}", "@@@")])
    new_owner.add(f"{choose_inlining(random)} long {new}(void) "
                  f"{{ return {random.randrange(100, 199)}; }}")
    new_owner.add_assembly(f".symver {new}, {name}{separator}V2")

    for file in program.choose_files(random):
        if file is not new_owner:
            file.add_check("symbol_versions.default", f"{name}()", f"long {name}(void);")
        if has_old_version and file is not old_owner:
            file.add_assembly(f".symver reference_{name}, {name}{random.choice(['@', '@@@'])}V1")
            file.add_check("symbol_versions.old", f"reference_{name}()",
                           f"long reference_{name}(void);")


def add_to_program(random: Random, program: Program) -> None:
    if program.output_kind == "shared":
        program.version_script = random.choice(VERSION_SCRIPTS)
        for index in range(random.choice([1, 2])):
            add_versioned_function(random, program, f"versioned_{index}")
