app_name: rl-lab
header: ""
footer: |-
  --cfg job lists every key with its value; --config-dir DIR adds your own files.
  See also `rl-lab VERB --help` and --hydra-help. --trust runs a run's code.
template: |-

  Groups, chosen as GROUP=OPTION:
  $APP_CONFIG_GROUPS
  hydra/launcher: basic, joblib, submitit_slurm

  Keys, such as seed, steps or env.num_envs: KEY=VALUE, or with -m KEY=A,B.
  ${hydra.help.footer}
