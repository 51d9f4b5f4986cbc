"""One declaration gives an option's flag, keyword and key, and one order settles its value."""

import inspect
import io
import re
import subprocess
import sys
import tokenize
import tomllib

import pytest

import pragcli
from pragcli.cli.commands import RECORDS
from tests.conftest import ROOT


def shown(pragcap, *arguments):
    """Each value that --show-config prints, with its source."""
    text = pragcap(*arguments, "--show-config").stdout
    [values] = tomllib.loads(text).values()
    sources = dict(re.findall(r"(?m)^(\w+) = .*  # (.*)$", text))
    return {name: (values[name], source) for name, source in sources.items()}


def test_a_flag_beats_the_config_which_beats_the_sweep_and_the_defaults(scored, tmp_path):
    (config := tmp_path / "c.toml").write_text(
        "cut = 0.3\nbeam = 7\n[decode]\nbeam = 5\nno-repeat = 2"
    )
    found = shown(scored, "decode", "--config", config, "--no-repeat", 4)
    assert found["no_repeat"] == (4, "given")
    assert found["beam"] == (5, str(config)) and found["cut"] == (0.3, str(config))
    assert found["lam"][1].startswith("the sweep") and found["split"] == ("test", "the run")
    assert found["run"] == (str(scored.run), "$PRAGCAP_RUN")
    assert shown(scored, "decode", "--method", "rsa")["beam"] == (1, "the default of rsa")


def test_an_artifact_keeps_a_config_that_makes_it_again(trained, finished_run, tmp_path):
    lines = trained.lines("decode", "--method", "bounded-is", "--cap", 3, "--beam", 2, "--limit", 5)
    config = trained.run / lines[0]["source"] / "config.toml"
    other = finished_run.copy(tmp_path / "other")
    assert other.lines("decode", "--config", config, "--run", other.run) == lines
    model = ("train", "--config", trained.run / "models/blind/config.toml", "--run", other.run)
    assert "Reusing" in other(*model).stderr


@pytest.mark.parametrize(
    "command",
    [
        "describe a.jpg --never a,b --box 1,2,3,4 --fit 2",
        "sweep-lambda --lambda 0.1,0.2 --at-least accuracy=90",
        "rsa a.csv --issue r1,r2|r3 --prior r1=2,r2=1 --no-base-term",
        "prep-images photos --column image=Datei --no-grid",
        "build-issues --vqa a.json b.json",
        "compare a b --run x --run y",
        "study --status",
        "train --no-class",
    ],
)
def test_what_is_shown_reads_back_as_the_same_options(finished_run, command, tmp_path):
    first = finished_run(*command.split(), "--show-config").stdout
    (config := tmp_path / "c.toml").write_text(first, "utf-16")  # as PowerShell saves it
    again = finished_run(command.split()[0], "--config", config, "--show-config").stdout
    assert tomllib.loads(again) == tomllib.loads(first)
    assert len(first.splitlines()) > 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lamda = 0.3", "no option called 'lamda'. Did you mean 'lambda'?"),
        ("[decod]\nbeam = 2", "Did you mean 'decode'?"),
        ("[train]\nbeam = 2", "[train]: there is no option called 'beam'"),
        ("lam = 0.1\nlambda = 0.2", "given twice"),
        ("limit = 'many'", "--limit can't be 'many'"),
        ("limit = 0", "--limit must be between 1"),
        ("beam 2", "not valid TOML"),
    ],
)
def test_a_mistake_in_a_config_is_named(pragcap, text, message, tmp_path):
    (config := tmp_path / "c.toml").write_text(text)
    assert message in pragcap.error("decode", "--config", config)


def test_a_token_is_never_shown(pragcap):
    assert "secret" not in pragcap("study", "--token", "secret", "--show-config").stdout


def test_an_error_names_the_keyword_in_python_and_the_flag_on_the_command_line(pragcap):
    with pytest.raises(pragcli.UserError, match="`same_object` needs"):
        pragcli.mine_pairs(same_object=True)
    assert "--same-object needs" in pragcap.error("mine-pairs", "--same-object")
    assert pragcap.invoke("prep-coco", "a.json").exit_code == 2


def test_a_function_documents_each_of_its_keywords():
    assert "sweep" in inspect.signature(pragcli.decode).parameters
    assert "lam: Weight of fluency" in pragcli.decode.__doc__


def test_messages_below_the_command_line_name_options_that_exist():
    """A message names an option as `name`, and a command as `pragcap NAME`."""
    known = {name for record in RECORDS for name in record.keywords()}
    for file in (ROOT / "pragcli").rglob("*.py"):
        for token in tokenize.generate_tokens(io.StringIO(file.read_text("utf-8")).readline):
            if token.type == tokenize.STRING and not token.string.startswith('"""'):
                for name in re.findall(r"`([a-z]+_[a-z_]+)`", token.string):
                    assert name in known | {"min_p", "end_tokens", "log_probs", "full_pass"}, file


def test_help_needs_no_torch():
    code = "import sys, pragcli.cli; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
