_target_: walled.Walled
