"""Makes up a text profile for instrumented IR: all is hot but a function called rare."""

import re
import sys

print(":ir")
ir = sys.stdin.read()
for name, checksum in re.findall(r"^@__profd_(\w+) = .*?\{ i64 -?\d+, i64 (-?\d+),", ir, re.M):
    count = int(re.findall(rf"^@__profc_{name} = .*?\[(\d+) x i64\]", ir, re.M)[0])
    counters = [0 if name == "rare" else 10**6] * count
    print(name, int(checksum) % 2**64, count, *counters, "", sep="\n")
