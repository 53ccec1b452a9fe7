_target_: rl_lab.runtime.wandb_logger.WandbLogger
project: ${oc.env:WANDB_PROJECT,rl-lab}
entity: null
group: null
tags: null
mode: auto
timeout: 60
video_seconds: 5
