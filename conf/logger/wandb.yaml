_target_: rl_lab.runtime.wandb_logger.WandbLogger
# W&B's variables are recorded here, so that a resumed run goes to the same place.
project: ${oc.env:WANDB_PROJECT,rl-lab}
entity: ${oc.env:WANDB_ENTITY,null}
group: ${oc.env:WANDB_RUN_GROUP,null}
name: ${oc.env:WANDB_NAME,null}
id: ${oc.env:WANDB_RUN_ID,null}
tags: null
mode: auto
timeout: 60
video_seconds: 5
code: false
