"""scripts/deps as root, through sudo and with neither."""

import pytest

INSTALL = "install -y --no-install-recommends"


def test_nothing_missing_needs_no_privilege(machine):
    done = machine.run("deps")
    assert (done.returncode, done.stderr, machine.calls) == (0, "", [])


def test_root_installs_only_what_is_missing(machine):
    machine.user = 0
    del machine.packages["cmake"]
    machine.packages["libpng-dev"] = "config-files libpng-dev "
    done = machine.run("deps", "build")
    assert done.returncode == 0
    assert "missing packages: cmake libpng-dev\n" in done.stderr
    update, install = machine.calls
    assert update.endswith(" update")
    assert install.startswith("direct noninteractive ")
    assert install.endswith(f"{INSTALL} cmake libpng-dev")


def test_a_user_goes_through_sudo(machine):
    machine.program("sudo", 'exec env -i PATH="$PATH" VIA=sudo "$@"')
    assert machine.run("deps", "quickstart").returncode == 0
    assert [call.split()[:2] for call in machine.calls] == [["sudo", "noninteractive"]] * 2
    assert machine.calls[1].endswith(f"{INSTALL} dataset-fashion-mnist")


@pytest.mark.parametrize("reason", ["there is no sudo", "sudo refused"])
def test_without_sudo_it_prints_the_command(machine, reason):
    if reason == "sudo refused":
        machine.program("sudo", "exit 1")
    del machine.packages["libdnnl-dev"]
    done = machine.run("deps")
    assert (done.returncode, machine.calls) == (2, [])
    assert reason in done.stderr
    assert f"apt-get update && apt-get {INSTALL} libdnnl-dev\n" in done.stderr


def test_a_package_may_be_provided_by_another(machine):
    machine.packages["pkg-config"] = "installed pkgconf other, pkg-config (= 0.29-1), more"
    assert machine.run("deps").returncode == 0


def test_groups_add_up_without_repeats(machine):
    machine.user = 0
    assert machine.run("deps", "test", "lint").returncode == 0
    names = machine.calls[1].split(INSTALL)[1].split()
    assert len(names) == len(set(names))
    assert {"libcmocka-dev", "python3-pytest", "dataset-fashion-mnist", "clang-tidy"} <= set(names)


@pytest.mark.parametrize(
    ("group", "package"), [("package", "lintian"), ("cluster", "slurmd"), ("fuzz", "clang")]
)
def test_heavy_packages_come_only_with_their_group(machine, group, package):
    machine.user = 0
    machine.run("deps", "test", "lint")
    assert package not in machine.calls[1].split()
    machine.run("deps", group)
    assert package in machine.calls[1].split()


@pytest.mark.parametrize(("failing", "status"), [("update", 0), ("install", 2)])
def test_only_a_failed_install_is_fatal(machine, failing, status):
    machine.user = 0
    machine.apt_get(failing)
    assert machine.run("deps", "quickstart").returncode == status
    assert len(machine.calls) == 2


def test_another_distribution_is_told_what_it_needs(machine):
    (machine.bin / "dpkg-query").unlink()
    done = machine.run("deps")
    assert (done.returncode, machine.calls) == (0, [])
    assert "libdnnl-dev" in done.stderr


def test_an_unknown_group_is_refused(machine):
    done = machine.run("deps", "everything")
    assert done.returncode == 2
    assert "unknown group 'everything'" in done.stderr
