from synfid_pipeline.report import terminal
from tests.report.sentences import Page
from tests.support import cards, publish


def test_the_page_and_the_terminal_say_what_changed_since_the_last_run(project, capsys):
    cards(1500).to_csv(project.path / "real.csv", index=False)
    cards(1500, 1).to_parquet(project.path / "b.parquet")
    project.set(generators={"b": "b.parquet"}, probes=False)
    assert "Since the last run" not in publish(project.config)[0]
    cards(1500, 1).assign(amount=900).to_parquet(project.path / "b.parquet")
    page, _ = publish(project.config)
    sentences = [text for _, text in Page(page).sentences]
    assert sentences[sentences.index("Since the last run") + 1 :][:2] == [
        "A decision got worse. Inputs: generator b changed.",
        "b went from fit to unfit",
    ]
    assert "spend on b went from fit to off" in sentences
    assert page.index("No table is fit") < page.index("Since the last run") < page.index("<h2>Rule by rule")
    terminal.show_summary(project.study().summary(), project.study().changes())
    assert "Since the last run: b from fit to unfit." in capsys.readouterr().out
