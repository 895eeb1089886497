import pytest

from zlgate.history.location import project_root


@pytest.mark.parametrize(
    ("settings", "root"),
    [
        ('[harness]\ncommand = ["a"]', "ops"),
        ('\ufeffharness.command = ["a"]\r\n', "ops"),
        ('[tool.zlgate.harness]\ncommand = ["a"]', "ops"),
        ("[harness]\ncommand = [", "ops"),
        ('# [harness]\nkernel_name = "Ours"', "."),
        ('reference_name = "Old harness"', "."),
    ],
)
def test_a_folder_is_a_project_if_its_settings_have_a_harness(repo, settings, root):
    (repo.root / "ops" / "src").mkdir(parents=True)
    (repo.root / "ops" / "zlgate.toml").write_bytes(settings.encode())
    assert project_root(repo.root / "ops" / "src") == repo.root / root
