import subprocess

import pytest

import ck_explorer as ckx
from ck_explorer.scanner.git_revision import scan_revision
from tests.scanner.little_ck import KERNEL, add, checkout, source, tiles


def commit(folder):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for arguments in (("init",), ("add", "-A"), (*identity, "commit", "-m", "Change")):
        subprocess.run(["git", "-C", folder, *arguments], check=True, capture_output=True)


@pytest.fixture(params=["", "projects/composablekernel"])
def history(request, tmp_path):
    """The repository and CK's folder in it, with a tile of 16, then 32, and 8 not committed."""
    root = tmp_path / request.param
    for tile in (16, 32, 8):
        checkout(root, {"toy_xdl.cpp": source(add(f"std::tuple<Toy<Plain, {tile}>>"))})
        if tile != 8:
            commit(tmp_path)
    return tmp_path, root


def test_a_revision_is_read_and_the_work_tree_stays(history):
    for folder in history:
        assert [tiles(scan_revision(folder, rev)) for rev in ("HEAD~1", "HEAD")] == [[16], [32]]
    assert scan_revision(folder, "HEAD").name == f"{folder.name}@HEAD"
    assert tiles(ckx.scan(folder)) == [8]


@pytest.mark.parametrize("revision", ["nowhere", "--all", ""])
def test_a_revision_that_does_not_exist(history, revision):
    with pytest.raises(ckx.InputError, match="git cannot read that revision"):
        scan_revision(history[0], revision)


def test_a_repository_without_ck(tmp_path):
    (tmp_path / "notes.txt").write_text("nothing")
    commit(tmp_path)
    with pytest.raises(ckx.InputError, match="no checkout of CK"):
        scan_revision(tmp_path, "HEAD")


@pytest.mark.parametrize("link", ["absolute", "out of the repository", "within it"])
def test_export_rules_and_links_read_as_in_the_work_tree(tmp_path, link):
    root = checkout(tmp_path / "ck", others={".gitattributes": "*.cpp export-ignore\n"})
    moved, target = {
        "absolute": (tmp_path / "kernel.hpp", tmp_path / "kernel.hpp"),
        "out of the repository": (tmp_path / "kernel.hpp", "../../../kernel.hpp"),
        "within it": (root / "kernel.hpp", "../../kernel.hpp"),
    }[link]
    (root / KERNEL).rename(moved)
    (root / KERNEL).symlink_to(target)
    commit(root)
    revision = scan_revision(root, "HEAD")
    assert tiles(revision) == [64, 128]
    assert revision.registrations.equals(ckx.scan(root).registrations)
    assert revision.skipped.empty
