"""Source code and AArch64 libraries from Debian's packages, unpacked into the cache."""

from pathlib import Path

from .host import CACHE, Failure, cached, install, locked, run, say


def unpack(package: str, archive: Path) -> Path:
    install(package)

    def fill(folder: Path) -> None:
        say(f"unpacking {archive}")
        run(["tar", "-C", folder, "--strip-components=1", "-xf", archive])

    return cached(CACHE / "sources" / archive.name.removesuffix(".tar.xz"), fill)


def binutils() -> Path:
    return unpack("binutils-source", Path("/usr/src/binutils/binutils-2.40.tar.xz"))


def linux(version: str) -> Path:
    return unpack(f"linux-source-{version}", Path(f"/usr/src/linux-source-{version}.tar.xz"))


def googletest() -> Path:
    install("googletest")
    return Path("/usr/src/googletest")


# Only binutils/ and its libraries, with nothing that the cross toolchain lacks.
BINUTILS_OPTIONS = [
    "--host=aarch64-linux-gnu", "--disable-nls", "--disable-werror", "--disable-gdb",
    "--disable-gprofng", "--disable-gprof", "--disable-gold", "--disable-ld", "--disable-gas",
    "--without-zstd", "--without-debuginfod", "--without-msgpack",
    "--disable-dependency-tracking", "AR=llvm-ar", "RANLIB=llvm-ranlib", "NM=llvm-nm",
    "MAKEINFO=true",
]


def update_private_apt(state: Path, *settings: str) -> list[str]:
    """Returns an apt-get command with fresh lists in `state`, which needs no privileges."""
    for name in ("lists/partial", "cache/archives/partial"):
        (state / name).mkdir(parents=True, exist_ok=True)
    (state / "status").touch()
    apt = ["apt-get", f"-oDir::State={state}", f"-oDir::State::status={state}/status",
           f"-oDir::Cache={state}/cache", *(f"-o{setting}" for setting in settings)]
    run([*apt, "update"])
    return apt


def arm64_packages(name: str, *packages: str) -> Path:
    """Unpacks arm64 packages into one root."""
    def fill(root: Path) -> None:
        say(f"downloading {', '.join(packages)} for arm64")
        apt = update_private_apt(CACHE / "arm64/apt", "APT::Architecture=arm64",
                                 "APT::Architectures=arm64")
        run([*apt, "download", *packages], cwd=root)
        for package in sorted(root.glob("*.deb")):
            run(["dpkg-deb", "-x", package, root])
            package.unlink()

    return cached(CACHE / "arm64" / name, fill)


def write_source_list(path: Path) -> None:
    """Writes a deb-src line for each Debian suite that the system's apt is configured with."""
    lines = run(["apt-get", "indextargets", "--format", "deb-src $(REPO_URI) $(RELEASE) main",
                 "Origin: Debian", "Created-By: Packages"]).splitlines()
    if not lines:
        raise Failure("apt has no Debian package lists; run `apt-get update`")
    path.write_text("".join(f"{line}\n" for line in sorted(set(lines))))


def fetch_source_package(package: str) -> Path:
    """Returns the unpacked and patched tree of a Debian source package."""
    install("dpkg-dev")
    state = CACHE / "sources/apt"

    def fill(directory: Path) -> None:
        say(f"downloading the source package {package}")
        with locked(state):
            (state / "parts").mkdir(parents=True, exist_ok=True)
            write_source_list(state / "sources.list")
            apt = update_private_apt(state, f"Dir::Etc::SourceList={state}/sources.list",
                                     f"Dir::Etc::SourceParts={state}/parts")
            run([*apt, "source", "--download-only", "--only-source", package], cwd=directory)
        downloads = list(directory.iterdir())
        run(["dpkg-source", "--extract", *directory.glob("*.dsc"), directory / "tree"])
        for download in downloads:
            download.unlink()

    return cached(CACHE / "sources" / package, fill) / "tree"
