"""Mixed relocation models, with what depends on them: TLS, undefined weak symbols, preemption."""

from random import Random

from .program import Program, choose_inlining

MODELS = {"static": ["-fno-pic", "-fPIE", "-fPIC"], "pie": ["-fPIE", "-fpie", "-fPIC"],
          "shared": ["-fPIC", "-fpic"]}


def add_preempted_definitions(random: Random, program: Program) -> None:
    """The runtime, which is the executable, defines the same symbols."""
    owner = random.choice(program.files)
    owner.flags.append("-fsemantic-interposition")
    owner.add("int interposed_variable = 1;", "int interposed_function(void) { return 2; }")
    for file in program.choose_files(random):
        file.add_check("position.preempted", "interposed_variable + interposed_function()",
                       "extern int interposed_variable, interposed_function(void);")


def add_to_program(random: Random, program: Program) -> None:
    for file in program.files:
        if "-mcmodel=large" not in file.flags:
            file.flags.append(random.choice(MODELS[program.output_kind]))
    if program.output_kind == "shared":
        if random.random() < 0.5:
            add_preempted_definitions(random, program)
        if random.random() < 0.4:
            # A PIE object is valid in a shared library if it refers to no symbol.
            leaf = program.add_extra_file(random, "c")
            leaf.flags += ["-fPIE", "-fno-stack-protector"]
            leaf.add("long get_leaf_value(void) { return 77; }")
            program.add_call_check(random, "position.leaf", "get_leaf_value")

    if any(flag.startswith("-mcmodel") for file in program.files for flag in file.flags):
        return  # TLS and undefined weak symbols have restrictions in the other code models
    random.choice(program.files).add(f"__thread long shared_tls = {random.randrange(99)};")
    for file in program.choose_files(random):
        function = f"update_tls_{file.index}"
        file.add("extern __thread long shared_tls;",
                 f"static __thread long local_tls = {random.choice([0, file.index + 1])};",
                 f"{choose_inlining(random)} long {function}(void) {{",
                 "  return (shared_tls += 3) * 256 + ++local_tls;", "}")
        for _ in range(2):
            program.add_call_check(random, "position.tls", function)
        file.add_check("position.undefined_weak", "get_opaque((long)&undefined_variable)",
                       "extern int undefined_variable __attribute__((weak));")
