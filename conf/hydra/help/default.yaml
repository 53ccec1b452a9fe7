app_name: rl-lab
header: ""
footer: |
  --cfg job shows the config; --config-dir DIR adds your own files and modules.
  `rl-lab VERB --help` describes a verb, and --hydra-help the other flags.
template: |

  Groups, chosen as GROUP=OPTION:

  $APP_CONFIG_GROUPS
  For sweeps: hydra/launcher=basic, joblib or submitit_slurm.

  Keys, set as KEY=VALUE:

  $CONFIG
  ${hydra.help.footer}
