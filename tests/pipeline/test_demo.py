import json
import re
import subprocess
import sys
from pathlib import Path

DEMO = Path(__file__).parents[2] / "examples/demo.py"


def test_the_demos_page_shows_its_own_run_and_links_its_reports(tmp_path):
    options = ["--out", tmp_path, "--images", "40", "--steps", "8"]
    subprocess.run([sys.executable, DEMO, *options], check=True)
    page = (tmp_path / "index.html").read_text()
    links = re.findall(r'(?:href|src)="([^"]+)"', page)
    assert len(links) == 12 and all((tmp_path / link).is_file() for link in links)
    adaptation = json.loads((tmp_path / "adapt/report.json").read_text())
    assert f"<td>{adaptation['sides']['image']['after']['mmd2']:.3f}" in page
    assert (
        f"gave {json.loads((tmp_path / 'mutants/summary.json').read_text())['mutants']:,}" in page
    )
