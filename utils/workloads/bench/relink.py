"""Times LTO links from a warm cache, with nothing edited and with one function edited."""

import filecmp
import os
import re
import shutil
import statistics
from pathlib import Path

from ..host import Failure, run
from . import table
from .measure import time_command
from .race import Linkers, link_command, scratch_folder
from .workload import Edit, Workload

COLUMNS = ["Workload", "Edit", "Tenon", "lld", "Speed against lld"]
INSTRUCTION = '  call void asm sideeffect "nop", ""()\n'


def edit_module(module: Path, function: str, addition: str) -> None:
    """Adds text to a function, as recompiling it after a small edit would."""
    text = re.sub(r"^\^.*\n", "", run(["llvm-dis", module, "-o", "-"]), flags=re.M)
    text, found = re.subn(rf"^define .* @{re.escape(function)}\(.*{{\n",
                          rf"\g<0>{addition}", text, flags=re.M)
    if found != 1:
        raise Failure(f"{module} does not define {function}")
    source = module.with_suffix(".ll")
    source.write_text(text)
    module.unlink()
    # The module's own flags say whether it is thin. A compiler keeps no order of use lists.
    run(["opt", "-module-summary", "-module-hash", "-preserve-bc-uselistorder=false", source,
         "-o", module])


def apply_edit(folder: Path, edit: Edit, addition: str) -> None:
    """The folder's files are hard links, so each is replaced and never written through."""
    if edit.member is None:
        edit_module(folder / edit.file, edit.function, addition)
        return
    run(["llvm-ar", "x", edit.file, edit.member], cwd=folder)
    edit_module(folder / edit.member, edit.function, addition)
    run(["llvm-ar", "r", edit.file, edit.member], cwd=folder)


def relink(workload: Workload, linkers: Linkers, runs: int) -> None:
    """lld has no cache for full LTO, so there its one cold link stands for every row."""
    if workload.edits is None:
        return
    edits = {"nothing": None, "a function": workload.edits[0],
             "an inlined function": workload.edits[1]}
    with scratch_folder() as scratch_name:
        scratch = Path(scratch_name)
        original, folder, cache = scratch / "original", scratch / "inputs", scratch / "cache"
        shutil.copytree(workload.prepare(), original, copy_function=os.link)
        # The way through text changes every debug type, so the unedited modules take it too.
        for unchanged in workload.edits:
            apply_edit(original, unchanged, "")

        def link(name: str) -> float:
            return time_command(link_command(linkers[name], scratch / name,
                                             f"--thinlto-cache-dir={cache}"), folder).returned

        def link_from_warm_cache(name: str) -> float:
            shutil.copytree(scratch / f"warm-{name}", cache)
            took = link(name)
            shutil.rmtree(cache)
            return took

        shutil.copytree(original, folder, copy_function=os.link)
        cold = {}
        for name in ("tenon", "lld"):
            cache.mkdir()
            cold[name] = link(name)
            cache.rename(scratch / f"warm-{name}")

        for label, edit in edits.items():
            shutil.rmtree(folder)
            shutil.copytree(original, folder, copy_function=os.link)
            if edit:
                apply_edit(folder, edit, INSTRUCTION)
            pairs = [(link_from_warm_cache("tenon"),
                      link_from_warm_cache("lld") if workload.lto == "thin" else cold["lld"])
                     for _ in range(runs)]
            ours, theirs = (statistics.median(times) for times in zip(*pairs))
            table.print_row(workload.name, label, table.seconds(ours), table.seconds(theirs),
                            table.ratio(theirs, ours))

        run(link_command(linkers["tenon"], scratch / "uncached"), cwd=folder)
        if not filecmp.cmp(scratch / "uncached", scratch / "tenon", shallow=False):
            raise Failure("after an edit, the cached and the cold link differ")
