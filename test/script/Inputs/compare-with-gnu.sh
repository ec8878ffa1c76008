#!/bin/bash
# Links with GNU ld and with Tenon, and compares the symbols and the allocated sections' headers.
# Leaves Tenon's output in `out`. usage: compare-with-gnu.sh LINKER_ARGUMENT...
set -euo pipefail

describe_output() {
  llvm-nm "$1" | sed /_TLS_MODULE_BASE_/d
  llvm-readelf -SW "$1" | sed -n 's/^ *\[ *[0-9]*\]//p' | awk '$7 ~ /A/ { print $1, $2, $3, $5, $7 }' | sort
  llvm-objdump -h --show-lma "$1" | awk '/TEXT|DATA|BSS/ { print $2, $5 }' | sort
}

aarch64-linux-gnu-ld --no-warn-rwx-segments "$@" -o gnu
ld.tenon "$@" -o out
diff <(describe_output gnu) <(describe_output out)
