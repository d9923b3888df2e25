import importlib.util
import json
import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text("utf-8")], ids=lambda p: p.name
)
def test_code_in_the_docs_runs(page, capsys):
    exec(code_in(page, "python"), {})
    assert capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted((ROOT / "docs/notebooks").glob("*.ipynb")), ids=lambda path: path.name)
def test_a_notebook_runs_top_to_bottom(path):
    cells = json.loads(path.read_text("utf-8"))["cells"]
    plt.close("all")
    exec("\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"), {})
    assert plt.get_fignums()


def code_in(page, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL))


@pytest.mark.slow
@pytest.mark.skipif(not importlib.util.find_spec("memo"), reason="needs the bench extra")
def test_the_worked_example_is_the_same_in_memo(tmp_path):
    page, ours = ROOT / "docs/porting.md", {}
    exec(code_in(page, "python"), ours)
    (tmp_path / "theirs.py").write_text(code_in(page, "py"))
    np.testing.assert_allclose(ours["heard"], runpy.run_path(str(tmp_path / "theirs.py"))["heard"], atol=1e-6)


def test_links_lead_somewhere():
    prose = {page: re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL) for page in PAGES}
    links = [(page, *link) for page in PAGES for link in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", prose[page])]
    assert links
    for page, path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), (page.name, path)
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings], (page.name, anchor)
