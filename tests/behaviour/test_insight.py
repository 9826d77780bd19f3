"""`happy --profile`, `happy --report`, and the summary's remarks."""

import re
from html.parser import HTMLParser

from happy.runtime.client.summary import remarks
from happy.runtime.plan.report import Report
from tests import scripts
from tests.behaviour.jobs import WordCount
from tests.scripts import HAPPY

HOSTILE = '<script>alert("x")</script> & <img src=x>'
SCRIPT = f"""
import os, sys, happy

def costly():
    return sum(n * n for n in range(20000))

class Job(happy.HappyJob):
    def map(self, records, task):
        for _, line in records:
            task.collect(line, costly())
            task.count({HOSTILE!r})

    def reduce(self, key, values, task):
        if key == "bad":
            raise ValueError({HOSTILE!r})
        if not os.path.exists(sys.argv[2]):
            open(sys.argv[2], "w").close()
            raise OSError("once only")

Job(
    inputpaths=sys.argv[1], inputformat="text", outputpath=False, maptasks=2, jobname={HOSTILE!r}
).run()
"""


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags |= {tag, *dict(attributes)}

    def handle_data(self, text):
        self.texts.append(text)


def run(site, tmp_path, tally, text, *options, status=0):
    script = scripts.write(tmp_path, "job.py", SCRIPT)
    arguments = site.write("in.txt", text), tally / "tried"
    return scripts.run(*HAPPY, *options, script, *arguments, cwd=tmp_path, status=status)


def test_profile_and_report_cover_every_task(site, tmp_path, tally):
    done = run(site, tmp_path, tally, "a\nb\nc\nd\n", "--profile", "--report", "report.html")
    assert done.stdout == ""
    assert "Profile of 3 tasks" in done.stderr
    assert re.search(r" 4  costly \(job\.py:4\)", done.stderr)
    page = Page(tmp_path / "report.html")
    assert page.tags.isdisjoint({"script", "img", "link", "src", "href"})
    assert page.texts.count(HOSTILE) == 2  # the job's name and the counter's
    for shown in ("map task 1", "reduce task 0: OSError: once only", "costly (job.py:4)"):
        assert shown in page.texts
    assert any(text.startswith("4 records") for text in page.texts)
    assert site.path("in.txt") in page.texts
    assert "0 s" in page.texts  # the start of the time axis
    assert any(re.match(r"20\d\d-\d\d-\d\d \d\d:", text) for text in page.texts)
    peaks = re.findall(r"peak memory ([\d.]+) MB", " ".join(page.texts))
    assert [10 < float(peak) < 500 for peak in peaks] == [True] * 3


def test_the_report_shows_the_error(local, tmp_path, tally):
    run(local, tmp_path, tally, "a\nbad\n", "--report", "report.html", status=1)
    page = Page(tmp_path / "report.html")
    assert "script" not in page.tags
    [error] = [text for text in page.texts if "Traceback" in text]
    assert error.endswith(f"ValueError: {HOSTILE}")


def test_the_report_never_replaces_a_file_of_another_kind(local, tmp_path, tally):
    done = run(local, tmp_path, tally, "a\n", "--report", status=2)
    assert "will not replace" in done.stderr
    assert (tmp_path / "job.py").read_text() == SCRIPT


def test_the_summary_points_out_a_hot_key(site, capfd):
    text = "the " * 30_000 + " ".join(map(str, range(10_000)))
    site.job(WordCount, text, reducetasks=2).run(optimize=False)  # Once folded, no key is hot.
    assert "hot key: 'the' has 75% of the shuffled records" in capfd.readouterr().err


def test_a_straggler_is_much_slower_than_the_others_and_not_just_by_a_moment():
    def remarks_on(*seconds):
        return remarks([Report("map", n, seconds=each) for n, each in enumerate(seconds)])

    [remark] = remarks_on(10, 45, 11, 9)
    assert remark.startswith("map task 1 was a straggler: 45.0 s")
    assert remarks_on(10, 20, 11) == remarks_on(0.1, 1.5) == remarks_on(99) == []
