"""Sweeps on a real Slurm, which scripts/check_slurm starts with MaxArraySize=3."""

import subprocess
from collections import Counter
from pathlib import Path

import pytest
import yaml
from lab_kit import assert_same_run, faulty, result, rl_lab, started, tiny, wait_for, waiting

from rl_lab.app.sweeps.slurm import largest_array

JOBS = [Path("cluster/seed-0"), Path("cluster/seed-1")]


def slurm(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    ("config", "size"),
    [
        ("MailProg = /bin/mail\nMaxArraySize            = 4001\nMaxJobCount             = 10000\n", 4001),
        (
            "MaxArraySize            = 100001\nSchedulerParameters     = bf_continue,max_array_tasks=500\n",
            500,
        ),
        ("MaxArraySize            = 0\n", 1),
        ("", 1001),
    ],
)
def test_the_largest_array_is_the_clusters(config, size):
    assert largest_array(config) == size


@pytest.mark.slurm
def test_a_large_sweep_goes_in_several_arrays_within_the_users_parallelism(here):
    cluster = [
        "hydra/launcher=submitit_slurm",
        "hydra.launcher.array_parallelism=2",
        "hydra.launcher.name=many",
    ]
    with started("-m", *faulty("wait", "seed=range(7)"), *cluster, "hydra.sweep.dir=many") as submitter:
        wait_for(lambda: len(waiting()) == 2)
        # A job that is requeued has not ended, so the next array must go on waiting.
        slurm("scontrol", "requeue", slurm("squeue", "--noheader", "--states=R", "--format=%i").split()[0])
        Path("go").touch()
        print(submitter.communicate(timeout=900)[0])
        assert submitter.returncode == 0
    assert [result(f"many/seed-{seed}")["status"] for seed in range(7)] == ["finished"] * 7
    listed = slurm("squeue", "--noheader", "--array", "--states=all", "--name=many", "--format=%F %S %e")
    jobs = [line.split() for line in listed.splitlines()]
    print(listed)
    assert sorted(Counter(array for array, _, _ in jobs).values()) == [1, 3, 3]
    assert max(sum(start <= moment < end for _, start, end in jobs) for _, moment, _ in jobs) == 2


@pytest.mark.slurm
def test_a_sweep_that_is_requeued_preempted_and_timed_out_ends_as_an_undisturbed_one(here):
    sweep = ["-m", *faulty("crawl", "steps=420", "eval.every=420", "seed=0,1")]
    cluster = [
        "hydra/launcher=submitit_slurm",
        "hydra.launcher.timeout_min=2",
        "hydra.launcher.signal_delay_s=60",
    ]
    with started(*sweep, *cluster, "hydra.sweep.dir=cluster") as submitter:
        wait_for(lambda: len(waiting()) == 2)
        slurm("scontrol", "requeue", ",".join(slurm("squeue", "--noheader", "--format=%i").split()))
        wait_for(lambda: len(waiting()) == 4)
        slurm("sbatch", "--partition=urgent", "--exclusive", "--wait", "--wrap=sleep 5")
        assert {(result(job)["status"], result(job)["segments"]) for job in JOBS} == {("interrupted", 2)}
        print(submitter.communicate(timeout=900)[0])
        assert submitter.returncode == 0

    rl_lab(*sweep, "hydra.sweep.dir=calm")
    for job in JOBS:
        print((job / "train.log").read_text())
        assert result(job)["segments"] >= 4  # What was left after the pre-emption outlasts the time limit.
        assert_same_run(f"calm/{job.name}", job)


@pytest.mark.slurm
def test_a_search_goes_on_after_its_submitter_is_killed(here):
    sizes = ["hydra.sweeper.n_trials=1", "hydra.sweeper.final.trials=1", "hydra.sweeper.final.seeds=1"]
    search = [
        *tiny("search=sac", "seed=0,1", *sizes),
        "hydra/launcher=submitit_slurm",
        "hydra.sweep.dir=study",
    ]
    runs = [Path("study/trial-0000_seed-0"), Path("study/trial-0000_seed-1")]
    with started(*search):
        wait_for(lambda: all((run / "result.json").exists() for run in runs))
    wait_for(lambda: not slurm("squeue", "--noheader"))
    print(rl_lab("resume", "study"))
    assert [(result(run)["status"], result(run)["segments"]) for run in runs] == [("finished", 1)] * 2
    assert yaml.safe_load(Path("study/optimization_results.yaml").read_text())["fresh_seeds"] == {
        name: [result(f"study/final/{name}_seed-1000")["eval_return"]] for name in ("default", "trial-0000")
    }
