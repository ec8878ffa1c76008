"""Random programs whose output shows which definition every name was bound to.

A program is a few units, in C or IR, that each give a few shared names a random role. Each
definition has a value of its own. A unit's constructor prints what the unit sees and changes the
variables, so the output also shows which units were linked, their order, and what they share.
A function may add what another name means to its unit, which gives LTO chains to inline.
"""

from dataclasses import dataclass, field
from random import Random

REFERENCES = ["reference", "weak_reference"]
MUTABLE = ["variable", "tls"]
ODR = ["linkonce_odr", "weak_odr", "available_externally"]


@dataclass
class Name:
    text: str
    kind: str  # function, variable, constant or tls
    family: str  # plain; common; or odr, whose definitions all have one value
    has_ifunc: bool = False


@dataclass
class Use:
    name: Name
    role: str
    value: int
    visibility: str = "default"
    has_comdat: bool = False
    is_alias: bool = False
    is_ifunc: bool = False
    adds: Name | None = None

    @property
    def is_definition(self) -> bool:
        return self.role not in [*REFERENCES, "internal", "available_externally"]


@dataclass
class Unit:
    number: int
    place: str  # object, shared, or the name of an archive
    is_ir: bool
    priority: int
    uses: list[Use] = field(default_factory=list)

    def file_name(self) -> str:
        return f"u{self.number}.{'ll' if self.is_ir else 'c'}"

    def source(self) -> str:
        return ir_source(self) if self.is_ir else c_source(self)


def choose_use(random: Random, unit: Unit, name: Name, has_strong: bool) -> Use:
    is_shared = unit.place == "shared"
    roles = ["reference", "reference", "internal"]
    roles += ["weak_reference"] * (name.kind != "tls")
    # GNU ld lets a shared library's definition replace a COMMON symbol; lld and Tenon do not.
    if not (is_shared and name.family == "common"):
        roles += ["weak"] + ["linkonce"] * unit.is_ir + ["strong"] * (is_shared or not has_strong)
        roles += ["common"] * 3 * (name.family == "common")
        roles += ODR * (unit.is_ir and name.family == "odr")
    use = Use(name, random.choice(roles), random.randrange(1, 1000))
    if name.family == "odr" and use.role != "internal":
        use.value = 7
    if use.is_definition and random.random() < 0.15:
        use.visibility = random.choice(["hidden", "protected"][:1 + (name.kind == "function")])
    use.has_comdat = use.role in ["linkonce", *ODR[:2]] and random.random() < 0.6
    use.is_alias = use.role in ["weak", "strong"] and name.kind != "tls" and random.random() < 0.15
    # Only earlier names, so that calls never form a cycle.
    others = [other.name for other in unit.uses if other.role != "weak_reference"]
    if name.kind == "function" and name.family != "odr" and others and random.random() < 0.5:
        use.adds = random.choice(others)
    return use


def avoid_second_walks(units: list[Unit]) -> None:
    """GNU ld does not go back to a member for a weak symbol that has since become COMMON."""
    uses = [(unit, use) for unit in units for use in unit.uses]
    weak = {use.name.text for _, use in uses if use.role in ["weak", "linkonce"]}
    for unit, use in uses:
        if use.role == "strong" and use.name.text in weak and unit.place.endswith(".a") and any(
                other.place == unit.place and (rival.name, rival.role) == (use.name, "common")
                for other, rival in uses):
            use.role = "weak"


def generate(random: Random, may_share: bool) -> list[Unit]:
    """The units of a program, in link order. The last defines whatever would be missing."""
    names = []
    for index in range(random.randint(3, 9)):
        kind = random.choice(["function", "function", "variable", "variable", "constant", "tls"])
        family = random.choice(["plain", "odr"] + ["common"] * (kind == "variable"))
        names.append(Name(f"{kind[0]}{index}", kind, family))

    units: list[Unit] = []
    strong: set[str] = set()
    places = ["object", "object", "first.a", "second.a"] + ["shared"] * may_share
    for number in range(random.randint(2, 5)):
        unit = Unit(number, random.choice(places) if number else "object", random.random() < 0.5,
                    random.choice([65535, 65535, 200, 300]))
        for name in sorted(random.sample(names, random.randint(1, len(names))), key=names.index):
            unit.uses.append(choose_use(random, unit, name, name.text in strong))
            if unit.uses[-1].role == "strong" and unit.place != "shared":
                strong.add(name.text)
        units.append(unit)
    avoid_second_walks(units)

    # The loader refuses an ifunc of the program that a library refers to.
    if all(unit.place != "shared" for unit in units):
        for use in (use for unit in units for use in unit.uses):
            use.is_ifunc = (use.name.kind == "function" and use.role == "strong" and
                            use.name.family != "odr" and not use.is_alias and random.random() < 0.2)
            use.name.has_ifunc |= use.is_ifunc

    last = Unit(len(units), "object", False, 65535)
    for name in names:
        uses = [(unit.place, use) for unit in units for use in unit.uses if use.name is name]
        is_needed = any(use.role in ["reference", "available_externally"] for _, use in uses)
        if is_needed and not any(use.is_definition and use.visibility != "hidden" and
                                 place in ["object", "shared"] for place, use in uses):
            last.uses.append(Use(name, "weak", 7))
    return [*units, last]


def c_value(name: Name) -> str:
    return name.text + "()" * (name.kind == "function")


def c_declaration(use: Use) -> str:
    name, kind = use.name.text, use.name.kind
    attributes = {"weak": ["weak"], "weak_reference": ["weak"], "common": ["common"]}.get(
        use.role, []) + [f'visibility("{use.visibility}")'] * (use.role != "internal")
    type_name = {"tls": "__thread int", "constant": "const int"}.get(kind, "int")
    signature, body = "", f"= {use.value};"
    if kind == "function":
        signature = "(void)"
        body = f"{{ return {use.value} + {c_value(use.adds) if use.adds else 0}; }}"
    attributes += [f'alias("{name}_body")'] * use.is_alias
    attributes += [f'ifunc("{name}_resolver")'] * use.is_ifunc
    head = f"__attribute__(({', '.join(attributes)})) {type_name} {name}{signature}"
    if use.is_alias or use.is_ifunc:
        resolver = f"static void *{name}_resolver(void) {{ return {name}_body; }}\n" * use.is_ifunc
        return f"static {type_name} {name}_body{signature} {body}\n{resolver}extern {head};"
    if use.role in REFERENCES:
        return f"extern {head};"
    if use.role == "common":
        return f"{head};"
    return "static " * (use.role == "internal") + head + body


def shows_address(use: Use) -> bool:
    """Folding may give a static the address of a namesake. Clang resolves simple ifuncs, and in a
    PIE GNU ld gives one a second address in a unit whose own definition lost to it."""
    return use.role != "internal" and not (use.name.has_ifunc and use.is_definition)


def c_source(unit: Unit) -> str:
    lines = ["int printf(const char *, ...);", *map(c_declaration, unit.uses),
             f"__attribute__((constructor({unit.priority}))) static void report(void) {{"]
    for use in unit.uses:
        name = use.name.text
        value = c_value(use.name) + "++" * (use.name.kind in MUTABLE)
        address = f"&{name}" if shows_address(use) else "(void *)0"
        text = f"u{unit.number} {name} %p %d\\n"
        lines.append(f'  if (&{name}) printf("{text}", {address}, {value});')
    return "\n".join([*lines, "}", "int main(void) { return 0; }" * (unit.number == 0), ""])


def ir_value(name: Name) -> str:
    return f"call i32 @{name.text}()" if name.kind == "function" else f"load i32, ptr @{name.text}"


def ir_declaration(use: Use) -> str:
    name, is_function = use.name.text, use.name.kind == "function"
    linkage = {"reference": "external", "weak_reference": "extern_weak", "strong": ""}.get(
        use.role, use.role)
    head = f"{linkage} {use.visibility}{' thread_local' * (use.name.kind == 'tls')}"
    storage = "global" if use.name.kind in MUTABLE else "constant"
    if use.role in REFERENCES:
        return f"declare {head} i32 @{name}()" if is_function else f"@{name} = {head} {storage} i32"
    before = f"${name} = comdat any\n" * use.has_comdat
    if use.is_alias:
        before = f"@{name} = {head} alias i32{' ()' * is_function}, ptr @{name}.body\n"
    if use.is_ifunc:
        before = (f"@{name} = {head} ifunc i32 (), ptr @{name}.resolver\n"
                  f"define internal ptr @{name}.resolver() {{\n  ret ptr @{name}.body\n}}\n")
    if use.is_alias or use.is_ifunc:
        name, head = f"{name}.body", "internal"
    if is_function:
        return (f"{before}define {head} i32 @{name}(){' comdat' * use.has_comdat} {{\n"
                f"  %other = {ir_value(use.adds) if use.adds else 'add i32 0, 0'}\n"
                f"  %sum = add i32 %other, {use.value}\n  ret i32 %sum\n}}")
    value = 0 if use.role == "common" else use.value
    return f"{before}@{name} = {head} {storage} i32 {value}{', comdat' * use.has_comdat}"


def ir_source(unit: Unit) -> str:
    lines = ["declare i32 @printf(ptr, ...)", *map(ir_declaration, unit.uses),
             "@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] "
             f"[{{ i32, ptr, ptr }} {{ i32 {unit.priority}, ptr @report, ptr null }}]"]
    body = []
    for use in unit.uses:
        name = use.name.text
        text = f"u{unit.number} {name} %p %d"
        lines.append(f'@{name}.text = private constant [{len(text) + 2} x i8] c"{text}\\0A\\00"')
        if use.role == "weak_reference":
            body += [f"%{name}.null = icmp eq ptr @{name}, null",
                     f"br i1 %{name}.null, label %{name}.end, label %{name}.use", f"{name}.use:"]
        body += [f"%{name} = {ir_value(use.name)}"]
        if use.name.kind in MUTABLE:
            body += [f"%{name}.next = add i32 %{name}, 1", f"store i32 %{name}.next, ptr @{name}"]
        address = f"@{name}" if shows_address(use) else "null"
        body += [f"call i32 (ptr, ...) @printf(ptr @{name}.text, ptr {address}, i32 %{name})",
                 f"br label %{name}.end", f"{name}.end:"]
    lines += ["define internal void @report() {", *body, "ret void", "}"]
    if unit.number == 0:
        lines += ["define i32 @main() {", "ret i32 0", "}"]
    lines += ["!llvm.module.flags = !{!0}", '!0 = !{i32 8, !"PIC Level", i32 2}'] * (
        unit.place == "shared")
    return "\n".join([*lines, ""])


def without_addresses(output: str) -> str:
    """Numbers each name's addresses, which leaves only which of them are equal."""
    seen: dict[str, list[str]] = {}
    lines = []
    for unit, name, address, value in map(str.split, output.splitlines()):
        addresses = seen.setdefault(name, ["(nil)"])
        addresses += [address] * (address not in addresses)
        lines.append(f"{unit} {name} #{addresses.index(address)} {value}\n")
    return "".join(lines)
