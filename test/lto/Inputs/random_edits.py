"""Edits random modules of a generated program, and compares cached links with cold ones."""

import argparse
import filecmp
import random
import subprocess
from dataclasses import dataclass
from pathlib import Path

MODULES, FUNCTIONS = 5, 20


@dataclass
class Function:
    """Returns its argument times `factor`, plus a table's entry, plus what its callees return."""

    module: int
    factor: int
    table: list[int]
    callees: list[int]
    attribute: str


def random_function(generator: random.Random, number: int) -> Function:
    return Function(generator.randrange(MODULES), generator.randrange(100),
                    [generator.randrange(3) for _ in range(4)],
                    generator.sample(range(number), min(number, generator.randrange(3))),
                    generator.choice(["", "", "noinline", "weak", "cold"]))


def source_of(module: int, functions: list[Function]) -> str:
    lines = [f"unsigned f{number}(unsigned);" for number in range(FUNCTIONS)]
    lines += ["struct State { unsigned calls; const char *last; };",
              "static volatile struct State state;"]
    for number, function in enumerate(functions):
        if function.module == module:
            calls = "".join(f" + f{callee}(x + 1)" for callee in function.callees)
            lines.append(f"""__attribute__(({function.attribute})) unsigned f{number}(unsigned x) {{
                static const unsigned table[] = {{{", ".join(map(str, function.table))}}};
                state.calls++, state.last = "text {function.factor % 4}";
                return x * {function.factor} + table[x % 4]{calls}; }}""")
    if module == 0:
        total = " + ".join(f"f{number}(seed)" for number in range(FUNCTIONS // 2, FUNCTIONS))
        lines.append(f"""volatile unsigned seed = 3; void _start(void) {{
            register long status __asm__("x0") = ({total}) % 251;
            __asm__ volatile("mov x8, 93; svc 0" : : "r"(status)); }}""")
    return "\n".join(lines) + "\n"


def evaluate(functions: list[Function], number: int, x: int) -> int:
    function = functions[number]
    return (x * function.factor + function.table[x % 4]
            + sum(evaluate(functions, callee, x + 1) for callee in function.callees))


def compile_changed(functions: list[Function], lto: str) -> None:
    for module in range(MODULES):
        path, source = Path(f"{lto}{module}.c"), source_of(module, functions)
        if not path.exists() or path.read_text() != source:
            path.write_text(source)
            subprocess.run(["clang", "--target=aarch64-linux-gnu", "-O2", "-g", f"-flto={lto}",
                            "-c", path], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lto", choices=["full", "thin"])
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--rounds", type=int, required=True)
    options = parser.parse_args()
    generator = random.Random(options.seed)
    functions = [random_function(generator, number) for number in range(FUNCTIONS)]
    link = ["ld.tenon", "--lto-cut-everywhere", *(f"{options.lto}{i}.o" for i in range(MODULES))]
    for edits in range(options.rounds + 1):
        compile_changed(functions, options.lto)
        threads = generator.sample([1, 2, 8], 2)
        subprocess.run([*link, f"--threads={threads[0]}", "-o", "cold"], check=True)
        subprocess.run([*link, f"--threads={threads[1]}", "--lto-cache-dir=cache", "-o", "cached"],
                       check=True)
        assert filecmp.cmp("cold", "cached", shallow=False), f"they differ after {edits} edits"
        total = sum(evaluate(functions, number, 3) for number in range(FUNCTIONS // 2, FUNCTIONS))
        assert subprocess.run(["qemu-aarch64", "./cached"]).returncode == total % 2**32 % 251
        filecmp.clear_cache()
        number = generator.randrange(FUNCTIONS)
        functions[number] = random_function(generator, number)
    print(f"{options.rounds} edits: the same bytes")


main()
