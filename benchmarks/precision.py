"""Training steps in bfloat16 and in float32, in turns, by CPU time."""

import torch
from kernel import compiled_training, race, sac

WORK = {
    "The default": [],
    "SAC, 2x128, batch 256": sac(128, 256),
    "SAC, 2x256, batch 128": sac(256, 128),
}


def main():
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    for name, overrides in WORK.items():
        runs = (compiled_training([*overrides, f"precision={kind}"]) for kind in ("bfloat16", "float32"))
        print(f"{name}, in bfloat16 and float32: {race(*runs)}", flush=True)


if __name__ == "__main__":
    main()
