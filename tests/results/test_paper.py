"""What a paper takes from a report: labels, colours, curves, widths and LaTeX."""
# ruff: noqa: RUF001

import re
import shutil
import subprocess

import numpy as np
import pytest
from report_kit import drawn, fake_run, fake_seeds, read_csv

import rl_lab
from rl_lab.app.verbs import report
from rl_lab.core.errors import UserError
from rl_lab.results.comparison import compare
from rl_lab.results.latex import as_latex
from rl_lab.results.report import Drawing, sections
from rl_lab.results.statistics import performance_profile

CPU = "time/cpu_seconds"


def blocks(root, title, labels=(), **drawing):
    found = sections(compare([root], labels=labels), drawing=Drawing(**drawing))
    return {block.title: block for section in found if section.title == title for block in section.blocks}


def lines(axes):
    return [line.get_xydata().tolist() for line in axes.lines]


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """From the best: sac at a rate of 0.001, sac at 0.1, and ddpg."""
    root = tmp_path_factory.mktemp("sweep")
    for algorithm, rate, final in (("sac", 0.001, 30), ("sac", 0.1, 20), ("ddpg", 0.1, 10)):
        settings = {"algorithm.lr": rate}
        more = {"algorithm": algorithm, "settings": settings, "typed": settings}
        fake_seeds(root, f"{algorithm}{rate}", [final, final + 1], **more)
    return root


@pytest.mark.parametrize(
    "name",
    [
        "algorithm=sac, algorithm.lr=0.1",
        "algorithm=sac algorithm.lr=1e-1",
        "lr=.1,SAC",
        "sac, +algorithm.lr = 0.10",
    ],
)
def test_a_group_is_named_as_people_type_it(sweep, name):
    table = rl_lab.summary(sweep, labels=["ddpg", f"{name}=SAC (lr=0.1)"])
    assert table[["label", "mean"]].to_numpy().tolist() == [
        ["algorithm=ddpg, algorithm.lr=0.1", 10.5],
        ["SAC (lr=0.1)", 20.5],
        ["algorithm=sac, algorithm.lr=0.001", 30.5],
    ]


@pytest.mark.parametrize(
    ("labels", "said"),
    [
        (["ppo=PPO"], "(?s)ppo=PPO: no group .*\n  algorithm=ddpg, algorithm.lr=0.1\n.*lr=0.001"),
        (["algorithm=ppo=PPO"], "no group is called this"),
        ([""], "no group is called this"),
        (["sac=SAC"], "(?s)sac: this fits several groups.*lr=0.001"),
        (["ddpg=A", "algorithm=ddpg=B"], "ddpg names this group too"),
        (["ddpg=A", "0.001=A"], "A: two groups would have it"),
    ],
)
def test_a_label_that_names_no_one_group_is_refused(sweep, labels, said):
    with pytest.raises(UserError, match=said):
        rl_lab.summary(sweep, labels=labels)


def test_a_file_of_labels_is_read_as_text_and_its_order_does_not_move_the_verdict(sweep, tmp_path):
    (file := tmp_path / "labels.yaml").write_text("ddpg: No\nsac, lr=0.1:\n1e-3: 1.10\n")
    assert rl_lab.summary(sweep, labels=file)["label"].tolist() == [
        "No",
        "algorithm=sac, algorithm.lr=0.1",
        "1.10",
    ]
    assert "1.10 leads" in sections(compare([sweep], labels=file))[0].verdict[0]
    for text in ("- ddpg", "ddpg: [a]", "ddpg: 'a", ""):
        file.write_text(text)
        with pytest.raises(UserError, match=r"labels\.yaml"):
            rl_lab.summary(sweep, labels=file)


def test_a_group_has_one_colour_in_every_env_and_a_name_joins_those_tuned_apart(tmp_path):
    for env, rate, finals in (
        ("arm", 0.1, {"sac": 1, "ppo": 2, "ddpg": 3}),
        ("maze", 0.2, {"sac": 9, "ppo": 5}),
    ):
        for algorithm, final in finals.items():
            settings = {"algorithm.lr": rate} if algorithm == "sac" else {}
            more = {"env": env, "algorithm": algorithm, "settings": settings, "typed": settings}
            fake_seeds(tmp_path, env + algorithm, [final, final + 2], **more)
    colours = set()
    for section in sections(compare([tmp_path], labels={"sac": "SAC", "ppo": "PPO"}))[:-1]:
        for block in (block for block in section.blocks if block.figure):
            for legend in drawn(block).legends:
                pairs = zip(legend.texts, legend.legend_handles, strict=True)
                colours |= {(text.get_text().split()[0], line.get_color()) for text, line in pairs}
    assert colours == {("SAC", "#0072b2"), ("PPO", "#d55e00"), ("algorithm=ddpg", "#009e73")}

    across = blocks(tmp_path, "Across envs", {"sac": "SAC", "ppo": "PPO"})
    arm, maze = drawn(across["Learning curves"]).axes
    assert (arm.get_title(), len(arm.lines), maze.get_title()) == ("arm", 3, "maze")
    assert lines(maze) == [[[1000, 0], [2000, 10]], [[1000, 0], [2000, 6]]]
    assert across["Final return"].columns == ["Env", "SAC", "PPO", "algorithm=ddpg"]
    assert across["Final return"].rows[1] == ["maze", "10.0 ± 12.7", "6.0 ± 12.7", ""]
    # Scaled, SAC has 0 and 2/3 in arm, and 2/3 and 1 in maze.
    profile = dict(lines(drawn(across["Performance profiles"]).axes[0])[0])
    assert [profile[threshold] for threshold in (0, 0.5, 0.75, 1)] == [0.75, 0.75, 0.25, 0]


def test_a_performance_profile_is_rliables():
    """The values are from create_performance_profile of rliable 1.2.0 (Agarwal et al., 2021), reps=5000."""
    runs_by_env = np.array(
        [[0.1, 0.9, 0.5], [0.35, 1, 0.5], [0.2, 0.65, 0], [0.8, 0.7, 0.3], [0.25, 0.4, 0.55]]
    )
    profile = performance_profile(list(runs_by_env.T), np.array([0, 0.25, 0.5, 0.75, 1]))
    assert profile.value == pytest.approx([0.93333333, 0.73333333, 0.4, 0.2, 0])
    assert profile.low == pytest.approx([0.8, 0.53333333, 0.2, 0.06666667, 0])
    assert profile.high == pytest.approx([1, 0.93333333, 0.6, 0.4, 0])


def test_cpu_time_is_the_logged_one_or_said_to_be_estimated(tmp_path):
    fake_run(tmp_path / "new", [5, 6], series={CPU: [1, 7]}, result={"cpu_seconds": 7})
    assert "estimate" not in blocks(tmp_path, "maze", axis=CPU)["Learning curves"].note
    fake_run(tmp_path / "old", [3, 4], algorithm="ddpg", result={"cpu_seconds": 60})
    block = blocks(tmp_path, "maze", axis=CPU)["Learning curves"]
    (axes,) = drawn(block).axes
    assert (axes.get_xlabel(), lines(axes)) == ("CPU time (s)", [[[1, 5], [7, 6]], [[30, 3], [60, 4]]])
    assert "For 1 run it is an estimate" in block.note
    fake_run(tmp_path / "untimed", [1, 2], algorithm="ppo")
    with pytest.raises(UserError, match="untimed has no record"):
        blocks(tmp_path, "maze", axis=CPU)


def test_any_metric_is_drawn_when_asked_for_and_the_diagnostics_always(tmp_path):
    for seed, norms in enumerate(([1, 2], [3, 4], [8, 9])):
        fake_run(
            tmp_path / str(seed), 1, seed=seed, series={"train/critic_grad_norm": norms, "train/q": [seed, 0]}
        )
    exploded = {"train/critic_grad_norm": [5, 1e9, float("nan")]}
    fake_run(tmp_path / "diverged", [0, 0, 0], seed=3, status="failed", series=exploded)
    found = blocks(tmp_path, "maze")
    assert "Training curves" not in found
    (axes,) = drawn(found["Why a run does not learn"]).axes
    assert (lines(axes), axes.get_yscale()) == ([[[500, 3], [1500, 4]], [[500, 5], [1500, 1e9]]], "log")
    (axes,) = drawn(blocks(tmp_path, "maze", curves=["train/q"])["Training curves"]).axes
    assert (axes.get_title(), lines(axes)) == ("train/q", [[[500, 1], [1500, 0]]])


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--curve", "critic_loss"], "Did you mean 'train/critic_loss'"),
        (["--width", "wide"], "--width wide: give column"),
        (["--width", "85"], "--width 85: give column"),
        (["--x-axis", "cpu", "env.wind=2"], "has no curves"),
        (["--labels", "absent.yaml"], "absent.yaml cannot be read"),
    ],
)
def test_what_cannot_be_drawn_is_refused_before_anything_is_written(sweep, words, said):
    with pytest.raises(UserError, match=said):
        report.main([str(sweep), *words])
    assert not (sweep / "report").exists()


def test_the_files_have_the_width_and_the_labels_that_were_asked_for(sweep, tmp_path, capsys):
    report.main([str(sweep), "--out", str(tmp_path), "--width", "8.89cm", "--label", "ddpg=D_1 机"])
    assert "pdflatex cannot set 机" in capsys.readouterr().out
    for file in (tmp_path / "figures").glob("*.pdf"):
        assert re.search(rb"/MediaBox \[ 0 0 252(\.0+\d*)? ", file.read_bytes())  # 3.5 inches.
    assert read_csv(tmp_path / "summary.csv")[0]["label"] == "D_1 机"
    assert "\\midrule\nD\\_1 [U+673A] & 2 & 10.5 [4.15, 16.9] &" in (tmp_path / "maze-groups.tex").read_text()


def test_latex_has_each_label_as_text():
    rows = [["[a]_%&#$", "-1.5 ± 2"], ["*{~^\\}", "<|>"], ['é"α\n[机]', "a--b"]]
    assert as_latex(["Group", "ß"], rows, 1, "A\nnote").splitlines() == [
        "% A note",
        r"% Needs \usepackage{booktabs}.",
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"Group & \ss{} \\",
        r"\midrule",
        r"{}[a]\_\%\&\#$\$$ & $-$1.5 $\pm$ 2 \\",
        r"{}*$\{$$\sim$\^{}$\backslash$$\}$ & $<$$|$$>$ \\",
        r"\begin{tabular}[t]{@{}l@{}}\'{e}\texttt{\char34}$\alpha$ \\ {}[[U+673A]]\end{tabular} & a-{}-b \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex on PATH")
def test_latex_compiles_whatever_a_label_holds(tmp_path):
    codes = [*range(0x500), *range(0x1E00, 0x2300), 0x25CF, 0x2713, 0x673A, 0xD800, 0xFB01, 0x1F600]
    letters = "".join(map(chr, codes))
    labels = [letters[first : first + 24] for first in range(0, len(letters), 24)]
    labels += [f"{letter}a\n{letter}" for letter in letters[:128]]
    table = as_latex(["[Group", letters[32:127]], [[label, "1"] for label in labels], 1, letters)
    page = r"\documentclass{article}\usepackage{booktabs}\begin{document}" + f"\n{table}" + r"\end{document}"
    (tmp_path / "page.tex").write_text(page, encoding="ascii")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "page.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-1000:]
    assert "Missing character" not in (tmp_path / "page.log").read_text()
