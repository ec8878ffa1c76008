# shellcheck shell=bash
# Sourced by the tests: enters a new folder that holds a.o and an old output, out/program.
rm -rf "$2" && mkdir -p "$2/out" && cd "$2" || exit
llvm-mc -filetype=obj -triple=aarch64 "$1/Inputs/program.s" -o a.o
echo old >out/program

# The old output is whole, and nothing lies beside it.
is_untouched() {
  [ "$(ls -A out)" = program ] && [ "$(cat out/program)" = old ]
}

# usage: inject SYSTEM_CALLS:FAULT COMMAND...
inject() {
  strace -f -o /dev/null -e "trace=${1%%:*}" -e "inject=$1" "${@:2}"
}
