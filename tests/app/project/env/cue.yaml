_target_: cue.Cue
wait: 20
