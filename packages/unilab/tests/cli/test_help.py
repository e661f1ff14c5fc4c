"""Help teaches by example, and is quick because it imports little."""

import shlex
import subprocess
import sys

import pytest

from unilab.cli.main import _VERBS, _parser


@pytest.mark.parametrize("verb", _VERBS)
def test_every_verbs_help_has_examples_that_parse(verb, cli, capsys):
    with pytest.raises(SystemExit, match="0"):
        cli(verb, "--help")
    lines = [line.strip() for line in capsys.readouterr().out.partition("examples:")[2].split("\n")]
    examples = [line.split("  ")[0] for line in lines if line.startswith(f"unilab {verb}")]
    assert examples
    for example in examples:
        args, rest = _parser().parse_known_args(shlex.split(example)[1:])
        assert args.verb == verb and all("=" in word and word[0] != "-" for word in rest), example


@pytest.mark.parametrize(
    ("word", "allowed"), [("--help", {"unilab"}), ("list", {"unilab", "unisim", "numpy", "yaml"})]
)
def test_help_and_list_import_only_what_is_light(word, allowed):
    script = f"""if True:
        import contextlib, sys
        before = set(sys.modules)
        from unilab.cli.main import main
        with contextlib.suppress(SystemExit):
            main([{word!r}])
        print(*(n for n, m in sys.modules.items() if n not in before and hasattr(m, "__file__")))
    """
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    loaded = {name.partition(".")[0] for name in output.splitlines()[-1].split()}
    assert {name for name in loaded - sys.stdlib_module_names if name[0] != "_"} == allowed
