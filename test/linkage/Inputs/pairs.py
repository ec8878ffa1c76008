"""Links every valid pair of linkage types and checks the result against the rules.

usage: pairs.py FORM FORM      each is full, thin or native

Two files, a and b, each give one name a linkage; a holds the value 10 and b the value 20. There is
a name for each ordered pair, as a function and as a variable, and one link takes them all. Each
file exports the address that it sees, and a function that reads the value directly.
"""
import itertools
import re
import subprocess
import sys
from pathlib import Path

LOCAL = ["private", "internal"]
REFERENCES = ["available_externally", "extern_weak", "declaration"]
ODR = ["linkonce_odr", "weak_odr"]
RANK = {"linkonce": 1, "weak": 1, "linkonce_odr": 1, "weak_odr": 1, "common": 2, "external": 3,
        "appending": 3}
VALUE = {"a": 10, "b": 20, None: 30}  # None: a third file defines what neither does
COMMON_SHAPE = {"a": (2, 16), "b": (4, 4)}  # words, alignment
TARGET = "--target=aarch64-linux-gnu"
FORMS = dict(zip("ab", sys.argv[1:]))


class Pair:
    def __init__(self, kind, a, b):
        self.kind, self.linkage, self.name = kind, {"a": a, "b": b}, f"{kind}_{a}__{b}"
        self.globals = {side: each for side, each in self.linkage.items() if each not in LOCAL}
        definers = [side for side in "ab" if self.linkage[side] in RANK]
        # The higher rank wins; of equals, the first.
        self.winner = max(definers, key=lambda side: RANK[self.linkage[side]], default=None)
        self.result = self.linkage.get(self.winner)
        self.is_needed = any(each != "extern_weak" for each in self.globals.values())

    def is_valid(self):
        both = list(self.linkage.values())
        if self.kind == "function" and ("common" in both or "appending" in both):
            return False
        if "appending" in both:
            allowed = LOCAL + ["appending", "declaration", "extern_weak"]
            return all(each in allowed and (each != "appending" or FORMS[side] != "native")
                       for side, each in self.linkage.items())
        return both != ["external", "external"]

    def owner(self, side):
        return side if self.linkage[side] in LOCAL else self.winner

    def value(self, side):
        """What the name means to one file; -1 for a null address."""
        owner = self.owner(side)
        if owner is None and not self.is_needed:
            return -1
        return 0 if self.linkage.get(owner) == "common" else VALUE[owner]

    def common_shape(self):
        shapes = [COMMON_SHAPE[side] for side in "ab" if self.linkage[side] == "common"]
        return tuple(map(max, zip(*shapes)))

    def appended(self):
        return [VALUE[side] for side in "ab" if self.linkage[side] == "appending"]


def write_ir(pair, side):
    name, linkage, value = pair.name, pair.linkage[side], VALUE[side]
    keyword = {"external": "", "declaration": "external"}.get(linkage, linkage)
    is_declaration = linkage in ("declaration", "extern_weak")
    if pair.kind == "function":
        read = f"call i32 @{name}()"
        text = (f"declare {keyword} i32 @{name}()" if is_declaration
                else f"define {keyword} i32 @{name}() {{\n  ret i32 {value}\n}}")
    else:
        read = f"load i32, ptr @{name}"
        words, alignment = COMMON_SHAPE[side]
        text = f"@{name} = {keyword} global " + (
            "i32" if is_declaration
            else f"[{words} x i32] zeroinitializer, align {alignment}" if linkage == "common"
            else f"[1 x i32] [i32 {value}]" if linkage == "appending"
            else f"[4 x i32] [i32 {value}, i32 0, i32 0, i32 0], align 16")
    return (f"{text}\n@address_{side}_{name} = global ptr @{name}\n"
            f"define i32 @read_{side}_{name}() {{\n  %v = {read}\n  ret i32 %v\n}}\n")


def write_main(pairs):
    lines, fallbacks = ["int printf(const char *, ...);", "int main(void) {"], []
    for pair in pairs:
        is_function = pair.kind == "function"
        for side in "ab":
            address, read = f"address_{side}_{pair.name}", f"read_{side}_{pair.name}"
            declaration = f"int (*{address})(void)" if is_function else f"int *{address}"
            value = f"{address}()" if is_function else f"*{address}"
            lines.append(f'extern {declaration}; int {read}(void); printf("{side} {pair.name} %d '
                         f'%d\\n", {address} ? {value} : -1, {address} ? {read}() : -1);')
        if pair.winner is None and pair.is_needed:
            fallbacks.append(f"int {pair.name}" + ("(void) { return 30; }" * is_function or "=30;"))
    return "\n".join(lines + ["}"] + fallbacks)


def run(*command):
    return subprocess.check_output(command, text=True)


def check_merged_ir(pairs):
    text = run("ld.tenon", "--emit-ir=merged", "a.o", "b.o", "-o", "-")
    entities = {}
    for match in re.finditer(r"^@(\S+) = .*|^declare .*@(\S+)\(.*|^define .*@(\S+)\(.*\n[^}]*",
                             text, re.M):
        entities[match[match.lastindex]] = match[0]
    for pair, side in itertools.product(pairs, "ab"):
        if FORMS[side] == "native":
            continue
        target = re.search(r"ptr @([^\s,]+)", entities[f"address_{side}_{pair.name}"])[1]
        entity, owner = entities[target], pair.owner(side)
        found = re.match(r"(?:@\S+ =|define|declare) (\w+)", entity)[1]
        if entity.startswith("declare") or found in ("external", "extern_weak"):
            found = "extern_weak" if found == "extern_weak" else "declaration"
        elif found not in LOCAL + REFERENCES + list(RANK):
            found = "external"

        if owner is None or FORMS[owner] == "native":
            # A body stays only where the rules say that it equals the real one.
            has_copy = any(each in ODR + REFERENCES[:1] for each in pair.globals.values())
            allowed = ["declaration"] + ["available_externally"] * has_copy
            if owner is None and not pair.is_needed:
                allowed = ["extern_weak"]
            elif "extern_weak" in pair.globals.values():
                allowed += ["extern_weak"]
            # The largest COMMON wins, not the first.
            allowed += ["common"] * (pair.result == pair.linkage[side] == "common")
            yield pair, f"linkage in {entity}", found in allowed
            continue
        linkage = pair.linkage[owner]
        # A winning linkonce must not be dropped any more, so it may be shown as weak.
        allowed = [linkage, linkage.replace("linkonce", "weak").replace("appending", "external")]
        if linkage == "common" and FORMS["b" if side == "a" else "a"] == "native":
            allowed += ["declaration"]
        yield pair, f"linkage in {entity}", found in allowed
        if linkage == "appending":
            body = "[" + ", ".join(f"i32 {value}" for value in pair.appended()) + "]"
        elif linkage == "common":
            body = "zeroinitializer" * (found == "common")
        else:
            body = f"i32 {VALUE[owner]}"
        yield pair, f"{body} in {entity}", body in entity


def check_symbols(pairs):
    run("ld.tenon", "-r", "a.o", "b.o", "-o", "both.o")
    symbols = {}
    for row in map(str.split, run("llvm-readelf", "-s", "both.o").splitlines()):
        if len(row) == 8 and row[0][0].isdigit():
            name = re.sub(r"^\.L|\.\d+$", "", row[7])
            symbols.setdefault(name, []).append(row)
    for pair in pairs:
        rows = symbols.get(pair.name, [])
        internal = list(pair.linkage.values()).count("internal")
        yield pair, f"{internal} locals in {rows}", sum(r[4] == "LOCAL" for r in rows) == internal
        rows = [row for row in rows if row[4] != "LOCAL"]
        yield pair, f"count of globals in {rows}", len(rows) == min(len(pair.globals), 1)
        for _, value, size, kind, binding, _, section, _ in rows:
            is_weak = RANK[pair.result] == 1 if pair.winner else not pair.is_needed
            yield pair, f"binding in {rows}", binding == ("WEAK" if is_weak else "GLOBAL")
            yield pair, f"section in {rows}", (
                section == "UND" if not pair.winner
                else section == "COM" if pair.result == "common" else section.isdigit())
            if pair.winner:
                yield pair, f"type in {rows}", (kind == "FUNC") == (pair.kind == "function")
            if pair.result == "common":
                shape = (int(size) // 4, int(value, 16))
                yield pair, f"size and alignment in {rows}", shape == pair.common_shape()
            if pair.result == "appending":
                yield pair, f"size in {rows}", int(size) == 4 * len(pair.appended())


def check_run(pairs):
    Path("main.c").write_text(write_main(pairs))
    run("clang", TARGET, "-fuse-ld=tenon", "-Wl,--fatal-warnings", "a.o", "b.o", "main.c")
    rows = [line.split() for line in run("qemu-aarch64", "./a.out").splitlines()]
    for (pair, side), row in zip(itertools.product(pairs, "ab"), rows, strict=True):
        expected = pair.value(side)
        yield pair, f"{expected} at the address in {row}", int(row[2]) == expected
        # These bodies claim to be equal, so an optimiser may use any of them.
        copies = [VALUE[each] for each, linkage in pair.globals.items()
                  if linkage in ODR + REFERENCES[:1] and side in pair.globals]
        yield pair, f"{expected} read in {row}", int(row[3]) in [expected] + copies


def main():
    linkages = LOCAL + REFERENCES + list(RANK)
    pairs = itertools.product(["function", "variable"], linkages, linkages)
    pairs = list(filter(Pair.is_valid, itertools.starmap(Pair, pairs)))
    for side, form in FORMS.items():
        Path(f"{side}.ll").write_text("".join(write_ir(pair, side) for pair in pairs))
        flag = "-fno-lto" if form == "native" else f"-flto={form}"
        run("clang", TARGET, "-c", "-w", "-fPIC", flag, "-Xclang", "-disable-llvm-passes",
            f"{side}.ll")
    checks = [check_symbols, check_run] + [check_merged_ir] * (set(FORMS.values()) != {"native"})
    wrong = 0
    for check in checks:
        for pair, what, is_right in check(pairs):
            if not is_right:
                wrong += 1
                print(f"{check.__name__}: {pair.name}: {what}", file=sys.stderr)
    print(f"{len(pairs)} pairs, {wrong} wrong")


main()
