#!/bin/bash
# Runs a program under gdb, and prints the output of `print` and `whatis` in the file `commands`.
# usage: run-debugger.sh PROGRAM
set -euo pipefail
rm -f gdb.socket
timeout 60 qemu-aarch64 -g ./gdb.socket "./$1" &
while [ ! -S gdb.socket ] && kill -0 $!; do sleep 0.02; done
timeout 60 gdb-multiarch -nx -batch -ex 'target remote ./gdb.socket' -x commands -ex delete \
  -ex continue "$1" 2>&1 | grep -E '^(\$|type = |No symbol|Cannot|commands:)'
wait
