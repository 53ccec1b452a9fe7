"""A sweep on a real Slurm, which scripts/check_slurm starts."""

import subprocess
from pathlib import Path

import pytest
from lab_kit import assert_same_run, faulty, result, rl_lab, started, wait_for, waiting

pytestmark = pytest.mark.slurm

JOBS = [Path("cluster/seed-0"), Path("cluster/seed-1")]


def slurm(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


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
