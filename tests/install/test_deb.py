"""What the Debian package holds. scripts/check-install installs it."""

import re
import shutil

import pytest
from installing import BUILD, CMAKE, MODULE, run


def built_on_debians_libraries():
    if not shutil.which("dpkg-shlibdeps"):
        return False
    found = re.findall(r"=> (.*)", run("ldd", BUILD / "trainer").stdout)
    return all(path.startswith(("/lib", "/usr/lib")) for path in found)


@pytest.mark.skipif(not built_on_debians_libraries(), reason="needs dpkg-dev and a system build")
def test_the_package_is_small_and_needs_mpi_but_not_cuda(tmp_path):
    # Told of another generator, cpack would first build everything again.
    options = ["-D", "CPACK_CMAKE_GENERATOR=Ninja", "-B", tmp_path]
    maker = {"DEBFULLNAME": "Test build", "DEBEMAIL": "test@example.org"}
    run(CMAKE.with_name("cpack"), "--config", BUILD / "CPackConfig.cmake", *options, **maker)
    (package,) = tmp_path.glob("trainer_*.deb")
    assert package.stat().st_size < 5 << 20

    def field(name):
        return run("dpkg-deb", "--field", package, name).stdout.strip()

    assert field("Maintainer") == "Test build <test@example.org>"
    needed = " " + field("Depends")
    assert all(f" {name}" in needed for name in ("libc6", "libdnnl", "libopenmpi", "openmpi-bin"))
    assert "libcu" not in needed and "nccl" not in needed

    run("dpkg-deb", "--extract", package, tmp_path / "root")
    usr = tmp_path / "root/usr"
    assert run(usr / "bin/trainer", "--version").stdout == f"trainer {field('Version')}\n"
    for name in ("man/man1/trainer.1.gz", "bash-completion/completions/trainer"):
        assert (usr / "share" / name).is_file()
    has_cuda = (BUILD / MODULE).exists()
    assert (
        (usr / "libexec/trainer" / MODULE).exists() == ("libnccl2" in field("Suggests")) == has_cuda
    )
