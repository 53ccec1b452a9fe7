app_name: rl-lab
header: ""
footer: |
  --cfg job lists every key with its value; --config-dir DIR adds your own files.
  See also `rl-lab VERB --help` and --hydra-help. --trust runs a run's code.
template: |

  Groups, chosen as GROUP=OPTION:
  $APP_CONFIG_GROUPS
  hydra/launcher: basic, joblib, submitit_slurm

  Keys, set as KEY=VALUE, or swept with -m as KEY=A,B:
    seed, steps, eval.every, env.num_envs, algorithm.gamma and many more.

  ${hydra.help.footer}
