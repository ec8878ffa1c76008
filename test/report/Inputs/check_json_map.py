"""usage: check_json_map.py MAP OUTPUT

Checks that a JSON map's sizes add up, and that it agrees with what llvm-readobj finds in OUTPUT.
"""
import json
import subprocess
import sys
from pathlib import Path

link_map = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
output = Path(sys.argv[2])
command = ["llvm-readobj", "--elf-output-style=JSON", "--sections", "--symbols", output]
elf = json.loads(subprocess.check_output(command).decode(errors="replace"))[0]

file = link_map["file"]
assert file["size"] == output.stat().st_size
assert file["size"] == file["headers"] + file["sections"] + file["padding"]
assert file["sections"] == sum(section["file_size"] for section in link_map["sections"])

headers = [entry["Section"] for entry in elf["Sections"][1:]]
assert [(header["Name"]["Name"], header["Address"], header["Size"]) for header in headers] == [
    (section["name"], int(section["address"], 16), section["size"])
    for section in link_map["sections"]
]

mapped = set()
for section in link_map["sections"]:
    address = int(section["address"], 16)
    for part in section["parts"]:
        assert int(part["address"], 16) == address, (section["name"], part)
        address += part["size"]
        mapped |= {(symbol["name"], int(symbol["address"], 16)) for symbol in part["symbols"]}
    assert address == int(section["address"], 16) + section["size"], section["name"]

functions = {
    (symbol["Name"]["Name"], symbol["Value"])
    for symbol in (entry["Symbol"] for entry in elf["Symbols"])
    if symbol["Type"]["Name"] == "Function" and symbol["Size"] and symbol["Section"]["Value"]
}
assert functions and functions <= mapped, sorted(functions - mapped)[:10]
