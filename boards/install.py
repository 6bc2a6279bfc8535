"""Installing tools into the cache: without root, one process at a time, whole or not at all."""

import asyncio
import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from sw.errors import UserError
from sw.progress import say, step

Advance = Callable[[float], None]

_DEBIAN_SUITE = "forky"
_DEBIAN_RELEASES = re.compile(r"bookworm|trixie|forky|duke|sid|(old)*stable|testing|unstable")
_DEBIAN_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
_OWN_TOOLS = "or name your own tools (`boxgate doctor` lists the variables)"


def cache_dir() -> Path:
    """Where tools and compiled simulators are kept: ``BOXGATE_CACHE``, or the user's cache.

    GNU make and Icarus cannot work under a path with spaces or shell syntax in it, so a private
    folder in /var/tmp stands in for such a path.
    """
    wanted = Path(os.environ.get("BOXGATE_CACHE") or user_cache_path("boxgate"))
    wanted = wanted.expanduser().resolve()
    if re.fullmatch(r"[\w/.+@-]+", str(wanted)):
        return wanted
    key = hashlib.sha256(os.fsencode(wanted)).hexdigest()[:12]
    plain = Path(f"/var/tmp/boxgate-{os.getuid()}-{key}")
    plain.mkdir(mode=0o700, exist_ok=True)
    if plain.lstat().st_uid != os.getuid():
        raise UserError(
            f"the cache {wanted} has spaces or signs in its path, and {plain} is someone else's",
            "set BOXGATE_CACHE to a folder with a plain path",
        )
    return plain


@dataclass(frozen=True)
class Bundle:
    """Packages that are installed together. Its folder exists only once it is complete."""

    name: str
    title: str
    packages: tuple[str, ...]

    @property
    def folder(self) -> Path:
        key = hashlib.sha256(" ".join(self.packages).encode()).hexdigest()[:8]
        return cache_dir() / "tools" / f"{self.name}-{key}"

    def install(self) -> Path:
        """The bundle's folder, filled first if need be."""
        folder = self.folder
        if folder.is_dir():
            return folder
        scratch = folder.with_suffix(".partial")
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            with (
                step(f"Installing {self.title}", total=1) as advance,
                FileLock(folder.with_suffix(".lock")),
            ):
                if folder.is_dir():  # another process got there first
                    return folder
                say(f"First use: installing {self.title} into {folder}")
                shutil.rmtree(scratch, ignore_errors=True)  # left by a process that was killed
                try:
                    (scratch / "root").mkdir(parents=True)
                    self._fetch(scratch / "root", scratch, advance)
                    (scratch / "root").rename(folder)
                finally:
                    shutil.rmtree(scratch, ignore_errors=True)
        except OSError as error:
            raise UserError(
                f"cannot install {self.title} into {folder.parent}: {error.strerror}",
                "set BOXGATE_CACHE to a folder that you may write to, with 3 GB free",
            ) from error
        return folder

    def command(self, program: str) -> tuple[list[str], dict[str, str]]:
        """How to start one of the installed programs, and what it needs in its environment."""
        raise NotImplementedError

    def _fetch(self, root: Path, scratch: Path, advance: Advance) -> None:
        raise NotImplementedError


class Conda(Bundle):
    """Packages from conda-forge, or from the channel that ``BOXGATE_CONDA_CHANNEL`` names."""

    def command(self, program: str) -> tuple[list[str], dict[str, str]]:
        return [str(self.folder / "bin" / program)], {}

    def _fetch(self, root: Path, scratch: Path, advance: Advance) -> None:
        import rattler  # slow to import, and needed once

        channel = os.environ.get("BOXGATE_CONDA_CHANNEL") or "conda-forge"

        class Reporter(rattler.InstallerReporter):
            def on_transaction_start(self, total_operations: int) -> None:
                self.share = 1 / total_operations

            def on_transaction_operation_complete(self, operation: int) -> None:
                advance(self.share)

        async def fetch() -> None:
            records = await rattler.solve(
                [channel],
                self.packages,
                gateway=rattler.Gateway(cache_dir=scratch / "index"),
                virtual_packages=rattler.VirtualPackage.detect(),
            )
            await rattler.install(
                records,
                root,
                cache_dir=scratch / "packages",
                alternative_target_prefix=self.folder,
                reporter=Reporter(),
            )

        try:
            asyncio.run(fetch())
        except Exception as error:  # rattler's exceptions have no common base
            raise UserError(
                f"cannot download {self.title} from {channel}: {str(error).strip()}",
                "check the network and the free disk space, and run the command again; set "
                f"BOXGATE_CONDA_CHANNEL to a mirror of conda-forge, {_OWN_TOOLS}",
            ) from error


class Debian(Bundle):
    """Packages from Debian, unpacked with their own C library. The system's stay untouched."""

    def command(self, program: str) -> tuple[list[str], dict[str, str]]:
        usr = self.folder / "usr"
        loader = next(usr.glob("lib/*-linux-*/ld-linux*.so.*"))
        command = [str(loader), "--library-path", str(loader.parent), str(usr / "bin" / program)]
        return command, {
            "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # nextpnr is 5% quicker on huge pages
            "PYTHONHOME": str(usr),
            "PYTHONPATH": "",
            "OPENFPGALOADER_SOJ_DIR": str(usr / "share/openFPGALoader"),
        }

    def _fetch(self, root: Path, scratch: Path, advance: Advance) -> None:
        if not (shutil.which("apt-get") and shutil.which("dpkg-deb")):
            raise UserError(
                f"installing {self.title} needs apt-get and dpkg-deb, which this system lacks",
                f"use Debian, Ubuntu or a container of either, {_OWN_TOOLS}",
            )
        mirror = os.environ.get("BOXGATE_DEBIAN_MIRROR") or self._system_mirror()
        apt = ["apt-get", "-c", str(_private_apt(scratch, mirror)), "--quiet", "--yes"]
        download = ["install", "--download-only", "--no-install-recommends", *self.packages]
        for arguments in (["update"], download):
            self._run([*apt, *arguments], f"cannot download {self.title} from {mirror}")
            advance(0.25)
        archives = sorted((scratch / "archives").glob("*.deb"))
        for archive in archives:
            self._run(["dpkg-deb", "-x", str(archive), str(root)], f"cannot unpack {archive.name}")
            advance(0.5 / len(archives))

    def _system_mirror(self) -> str:
        listing = ["apt-get", "indextargets", "--no-release-info", "--format"]
        sources = self._run([*listing, "$(REPO_URI) $(RELEASE) $(COMPONENT)"], "apt-get failed")
        for uri, release in re.findall(r"^(\S*debian\S*) (\S+) main$", sources, re.MULTILINE):
            if _DEBIAN_RELEASES.fullmatch(release):
                return uri
        raise UserError(
            f"{self.title} come from Debian, and this system's apt sources name no Debian archive",
            f"set BOXGATE_DEBIAN_MIRROR to the address of a Debian mirror, {_OWN_TOOLS}",
        )

    def _run(self, command: list[str], failure: str) -> str:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            errors = re.findall(r"^E: (.*)", done.stderr, re.MULTILINE) or [done.stderr.strip()]
            raise UserError(
                f"{failure}: {errors[0]}",
                "check the network and the free disk space, and run the command again; set "
                f"BOXGATE_DEBIAN_MIRROR to another Debian mirror, {_OWN_TOOLS}",
            )
        return done.stdout


def _private_apt(folder: Path, mirror: str) -> Path:
    """Write a configuration that keeps all of apt's state in `folder`, and return its path."""
    keyring = Path(os.environ.get("BOXGATE_DEBIAN_KEYRING") or _DEBIAN_KEYRING)
    if not keyring.is_file():
        raise UserError(
            f"Debian's packages cannot be verified, as there is no {keyring}",
            "install the package debian-archive-keyring, or set BOXGATE_DEBIAN_KEYRING to a copy",
        )
    for name in ("lists/partial", "archives/partial", "empty"):
        (folder / name).mkdir(parents=True)
    (folder / "status").touch()
    shutil.copyfile(keyring, signed_by := folder / f"keyring{keyring.suffix}")
    (folder / "sources.list").write_text(
        f"deb [signed-by={signed_by}] {mirror} {_DEBIAN_SUITE} main\n"
    )
    settings = {
        "Dir::State::Lists": folder / "lists",
        "Dir::State::status": folder / "status",
        "Dir::State::extended_states": folder / "extended_states",
        "Dir::Etc::SourceList": folder / "sources.list",
        "Dir::Etc::SourceParts": folder / "empty",
        "Dir::Etc::Preferences": folder / "status",
        "Dir::Etc::PreferencesParts": folder / "empty",
        "Dir::Cache": folder,
        "Dir::Cache::archives": folder / "archives",
        "Debug::NoLocking": "true",
        "APT::Update::Error-Mode": "any",
        "Acquire::Languages": "none",
    }
    # The system's hooks and preferred release are meant for the system's own package lists.
    cleared = ("APT::Update", "APT::Default-Release", "DPkg")
    lines = [f"#clear {name};" for name in cleared]
    lines += [f'{name} "{value}";' for name, value in settings.items()]
    (folder / "apt.conf").write_text("\n".join(lines) + "\n")
    return folder / "apt.conf"
