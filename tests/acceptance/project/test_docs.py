"""The manual says what the product does."""

import re
import shlex
import shutil
import sys

import pytest
from typer.main import get_command

from goldentool.checks.diagnosis import KINDS
from goldentool.cli.main import app
from goldentool.model.finding import CODES
from goldentool.suite.config import load_config
from tests.support.repo import PROJECT

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


@each_page
def test_examples_run_and_print_what_they_show(folder, page):
    for name in ("examples", "test_cases"):
        shutil.copytree(PROJECT / name, name)
    folder.git("init", "-q")
    folder.commit("Add goldens")
    for block in blocks(page, "console"):
        for example in block.split("$ goldentool ")[1:]:
            command, *shown = example.splitlines()
            ran = folder.run(*shlex.split(command))
            assert ran.code in (0, 1), ran.err
            assert [x for x in shown if x != "..." and " ".join(x.split()) not in ran.said] == []
    for block in blocks(page, "python"):
        assert folder.run("-c", block, program=[sys.executable]).code == 0
    for block in blocks(page, "toml"):
        assert load_config(folder.write({"example.toml": block}).path / "example.toml").root


@each_page
def test_other_commands_parse(page):
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    for _, name, *arguments in (shlex.split(x) for x in lines if x.startswith("goldentool")):
        assert get_command(app).commands[name].make_context(name, arguments).params


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", file.read_text())
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_every_code_and_conclusion_is_explained():
    text = (PROJECT / "docs/findings.md").read_text()
    sections = dict(re.findall(r"(?ms)^## (.*?)\n(.*?)(?=^## |\Z)", text))
    assert [
        c for c, kind in CODES.items() if f"| `{c}` |" not in sections[f"{kind.severity.title()}s"]
    ] == []
    assert [kind for kind in KINDS if f"`{kind}`" not in sections["The diagnosis"]] == []
