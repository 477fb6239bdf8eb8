import pytest

from gapbatch import InputError
from gapbatch.core import config


def test_init_writes_a_file_that_runs_and_is_never_replaced(run_cli, tmp_path):
    assert run_cli("init").status == 0
    text = (tmp_path / "gapbatch.toml").read_text()
    assert run_cli("init").status == 2
    policy = (
        text[text.index("# active") : text.index("# Unset")]
        .replace("# ", "", 1)
        .replace("\n# ", "\n")
    )
    plain = config.read_config("gapbatch.toml").jobs["us"]
    (tmp_path / "gapbatch.toml").write_text(text + policy)
    assert config.read_config("gapbatch.toml").jobs["us"].model_dump() == plain.model_dump()


def test_an_unknown_key_suggests_the_nearest(project):
    project.configure(max_atempts=2)
    with pytest.raises(InputError, match=r"\[jobs.us\]: max_atempts .* mean max_attempts"):
        project.run()
